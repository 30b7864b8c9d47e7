"""A lock of Debian packages. It names no mirror: any that has the pool paths will do."""

import dataclasses
import re
from dataclasses import dataclass
from pathlib import Path

from gpu_sandbox.base import records
from gpu_sandbox.base.text import json_bytes

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Package:
    """A binary package, or a tar file of a source package.

    `path` is below the top of a mirror, as `pool/main/z/zlib/...deb`.
    """

    name: str
    version: str
    path: str
    sha256: str

    def __post_init__(self) -> None:
        records.check_relative(self.path)
        if not re.fullmatch(r"[\w.+~/-]+\.(deb|tar\.xz)", self.path, re.ASCII):
            raise records.FieldError(f"{self.path!r} is not the path of a package in a mirror")
        if not re.fullmatch("[0-9a-f]{64}", self.sha256):
            raise records.FieldError(f"{self.sha256!r} is not a SHA-256 in lower case")

    @property
    def file(self) -> str:
        """The last part of `path`."""
        return self.path.rpartition("/")[2]


@dataclass(frozen=True)
class Lock:
    """The packages of one architecture of a suite, such as `trixie`."""

    suite: str
    architecture: str
    packages: tuple[Package, ...]
    format_version: int = FORMAT_VERSION

    def to_bytes(self) -> bytes:
        """The contents of the lock file."""
        return json_bytes(dataclasses.asdict(self))


def read(path: Path) -> Lock:
    """The lock in `path`."""
    remedy = "Write the lock again with scripts/rocm_lock.py."
    return records.read_versioned(Lock, path, FORMAT_VERSION, remedy)
