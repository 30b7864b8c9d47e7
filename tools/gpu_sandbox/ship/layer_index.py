"""`layers.json`, which lists a folder's layers, lowest first."""

import contextlib
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gpu_sandbox.base import checksum
from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.files import sha256_of
from gpu_sandbox.base.swap import Entry, entries
from gpu_sandbox.base.text import json_bytes, read_json

NAME = "layers.json"


def write(folder: Path, report: dict[str, Any]) -> dict[str, Any]:
    """Write `report` with each layer's hash and a checksum, and return that."""
    rows = [row | {"sha256": sha256_of(folder / row["file"])} for row in report["layers"]]
    index = checksum.with_checksum(report | {"layers": rows})
    (folder / NAME).write_bytes(json_bytes(index))
    return index


def earlier_layers(folder: Path) -> Iterator[Entry]:
    """What an earlier run wrote in `folder`. Raises at anything else."""
    remedy = "Name a new or empty folder."
    rows = {}
    with contextlib.suppress(KeyError, TypeError):
        if (folder / NAME).is_file():
            index = read_json(folder / NAME, remedy)
            rows = {row["file"]: row for row in index["layers"]}
            if checksum.was_edited(index):
                cause = f"holds {NAME}, which has been changed and would be lost"
                raise GpuSandboxError(folder, cause, remedy)
    for name, status in entries(folder):
        row = rows.get(name, {})
        is_layer = row.get("size") == status.st_size and stat.S_ISREG(status.st_mode)
        if is_layer and "sha256" in row:  # The first release recorded none.
            is_layer = row["sha256"] == sha256_of(folder / name)
        if not (is_layer or (name == NAME and rows)):
            raise GpuSandboxError(folder, f"holds {name}, which pack did not write", remedy)
        yield name, status
