"""Puts Composable Kernel's source, with its generated headers, into the current folder."""

from pathlib import Path

from gpu_sandbox.actions import Request
from gpu_sandbox.vendors.rocm import composable_kernel


def run(request: Request) -> None:
    composable_kernel.install(Path(request["source"]), Path())
