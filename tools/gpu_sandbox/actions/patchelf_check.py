"""The `patchelf` rule's validation action: LIEF confirms what the edit action wrote."""

from pathlib import Path

from gpu_sandbox import elf
from gpu_sandbox.actions import Request


def run(request: Request) -> None:
    """Take the edit action's request, and write `stamp` if `out` is as it asks."""
    elf.check(request["src"], request["out"], elf.Edits(**request["edits"]))
    Path(request["stamp"]).write_bytes(b"")
