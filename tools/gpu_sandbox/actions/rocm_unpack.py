"""Lays out ROCm's trees and packages in a repository, and prints what is there."""

from pathlib import Path

from gpu_sandbox.actions import Request
from gpu_sandbox.actions.repository import reply_unpacked
from gpu_sandbox.assembly.plan import Part
from gpu_sandbox.spec.components import load_runtime
from gpu_sandbox.vendors.rocm.unpack import unpack


def run(request: Request) -> None:
    paths = [Path(each) for each in request["paths"]]
    parts, consulted = unpack(paths, Path(), request["data"], request["exclude"])
    names = load_runtime("rocm").components
    reply_unpacked([parts.get(name, Part(name, {})) for name in names], consulted)
