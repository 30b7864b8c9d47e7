"""Finds which instructions the assembler knows for one GPU."""

from pathlib import Path

from gpu_sandbox.actions import Request
from gpu_sandbox.base.claim import scratch_directory
from gpu_sandbox.vendors.rocm.generator import running


def run(request: Request) -> None:
    compiler = running.Compiler(Path(request["clang"]), request["flags"])
    output = Path(request["output"])
    with scratch_directory(output.parent) as scratch:
        found = running.find_capabilities(
            Path(request["python"]), compiler, request["gpu"], scratch
        )
    output.write_text(found)
