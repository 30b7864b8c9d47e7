"""A ceiling on the size of a sandbox or a layer."""

import os
import re
from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.units import format_size
from gpu_sandbox.tree.walk import walk

_LARGEST_SHOWN = 10
_SIZE = re.compile(r"(\d{1,20}(?:\.\d{1,20})?|\.\d{1,20})\s*(?:([kmgt])(i?)b?|b|bytes?)?", re.ASCII)


def parse(limit: str) -> int:
    """The bytes in `2.5GB` (powers of 1000), `900 MiB` (powers of 1024) or `4096`."""
    found = _SIZE.fullmatch(" ".join(limit.lower().split()))
    # A bare `2.5` has surely lost its unit.
    if not found or ("." in found[1] and not found[2]):
        raise GpuSandboxError(
            f"size limit {limit!r}",
            "is not a size",
            "Write a number with no commas and a unit, such as 2.5GB or 900MiB.",
        )
    power = "kmgt".index(found[2]) + 1 if found[2] else 0
    return int(Fraction(found[1]) * (1024 if found[3] else 1000) ** power)


def check(directory: Path, limit: str, subject: str = "") -> None:
    """Fail if the files under `directory` add up to more than `limit`. Errors name `subject`."""
    sizes = {path: os.stat(directory / path).st_size for path in walk(directory)}
    check_sizes(subject or str(directory), sizes, limit)


def check_sizes(subject: str, sizes: Mapping[str, int], limit: str) -> None:
    """Fail if `sizes`, keyed by path, add up to more than `limit`, and name the largest."""
    total, most = sum(sizes.values()), parse(limit)
    if total <= most:
        return
    largest = sorted(sizes, key=lambda path: (-sizes[path], path))[:_LARGEST_SHOWN]
    rows = "".join(f"\n  {format_size(sizes[path]):>9}  {path}" for path in largest)
    raise GpuSandboxError(
        subject,
        f"holds {format_size(total)}, which is {format_size(total - most)} over the limit"
        f" of {limit.strip()}",
        f"Leave out a component or raise the limit. The largest files are:{rows}",
    )
