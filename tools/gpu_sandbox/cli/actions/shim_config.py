"""Writes the C tables of a runtime's shim, or of the loader where no runtime is named."""

from pathlib import Path

from gpu_sandbox.cli.actions import Request
from gpu_sandbox.sandbox import native_config
from gpu_sandbox.sandbox.components import load_runtime


def run(request: Request) -> None:
    """Write `out` for `runtime`."""
    name = request["runtime"]
    text = native_config.shim_source(load_runtime(name)) if name else native_config.loader_source()
    Path(request["out"]).write_text(text)
