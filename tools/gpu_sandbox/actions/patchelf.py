"""The `patchelf` rule's action: `src` with `edits` made, written to `out`."""

from gpu_sandbox import elf
from gpu_sandbox.actions import Request


def run(request: Request) -> None:
    """Make all edits in one pass. `edits` holds fields of `elf.Edits`."""
    elf.apply(request["src"], elf.Edits(**request["edits"]), request["out"])
