"""Unpacks the locked HIP compiler into the current folder."""

from pathlib import Path

from gpu_sandbox.actions import Request
from gpu_sandbox.vendors.rocm import compiler


def run(request: Request) -> None:
    compiler.install(map(Path, request["packages"]), Path())
