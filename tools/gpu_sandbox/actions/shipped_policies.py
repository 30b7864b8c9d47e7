"""Writes the policies that the shim and the loader have built in, as C source."""

from pathlib import Path

from gpu_sandbox.actions import Request
from gpu_sandbox.spec.policy import shipped_policies_source


def run(request: Request) -> None:
    """Write `out`."""
    Path(request["out"]).write_text(shipped_policies_source())
