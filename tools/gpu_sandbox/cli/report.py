"""What the commands that read a sandbox share: aligned text and the check of an output's path."""

import os
from collections.abc import Sequence
from pathlib import Path

from gpu_sandbox.base.errors import GpuSandboxError


def print_table(alignment: str, rows: Sequence[Sequence[str]], indent: str = "") -> None:
    """Print `rows` in columns. `alignment` has a `<` or `>` for each."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (f"{c:{side}{w}}" for c, side, w in zip(row, alignment, widths, strict=True) if w)
        print((indent + "  ".join(cells)).rstrip())


def count(number: int, noun: str = "file") -> str:
    """`1 file`, `2 files`."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def check_output(output: Path, sandbox: Path) -> None:
    """Refuse an output that would change the sandbox that it is made from."""
    places = os.path.realpath(output), os.path.realpath(output.parent)
    if any(Path(place).is_relative_to(os.path.realpath(sandbox)) for place in places):
        raise GpuSandboxError(output, "is inside the sandbox", "Write it elsewhere.")
