"""Reads the TOML files of Python's packaging tools."""

import sys
from pathlib import Path
from typing import Any

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.text import read_text

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


def read_toml(path: Path) -> dict[str, Any]:
    """The tables of a TOML file."""
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise GpuSandboxError(path, f"is not valid TOML ({error})", "Fix that line.") from error
