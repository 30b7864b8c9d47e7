"""Makes the kernels of one logic file for one GPU."""

from pathlib import Path

from gpu_sandbox.actions import Request
from gpu_sandbox.base.claim import scratch_directory
from gpu_sandbox.vendors.rocm.generator import kernels, running


def run(request: Request) -> None:
    output = Path(request["output"])
    output.mkdir(parents=True, exist_ok=True)
    # Not in /tmp, which may forbid the script that starts the assembler.
    with scratch_directory(output) as scratch:
        kernels.generate(
            Path(request["python"]),
            running.Compiler(Path(request["clang"]), request["flags"]),
            Path(request["capabilities"]).read_text(),
            Path(request["logic"]),
            request["gpu"],
            output,
            scratch,
        )
