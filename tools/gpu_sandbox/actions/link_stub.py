"""Writes a shared library that is only for the linker."""

from pathlib import Path

from gpu_sandbox.actions import Request
from gpu_sandbox.elf import stand_in
from gpu_sandbox.vendors.cuda.driver_api import declared_functions


def run(request: Request) -> None:
    functions = {name for path in request["libraries"] for name in stand_in.functions_of(path)}
    for path in request["headers"]:
        functions |= declared_functions(Path(path).read_text("latin-1"), request["prefix"])
    stub = stand_in.link_stub(request["architecture"], request["soname"], functions)
    Path(request["out"]).write_bytes(stub)
