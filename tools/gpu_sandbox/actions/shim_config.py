"""Writes the C tables of a runtime's shim, or of the loader where no runtime is named."""

from pathlib import Path

from gpu_sandbox.actions import Request
from gpu_sandbox.assembly import native_config
from gpu_sandbox.spec.components import load_runtime


def run(request: Request) -> None:
    """Write `out` for `runtime`."""
    name = request["runtime"]
    text = native_config.shim_source(load_runtime(name)) if name else native_config.loader_source()
    Path(request["out"]).write_text(text)
