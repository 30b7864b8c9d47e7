"""A lock: the exact packages of each component, for each architecture."""

import dataclasses
import re
from dataclasses import dataclass, field
from pathlib import Path

from gpu_sandbox.base import records
from gpu_sandbox.base.text import json_bytes

FORMAT_VERSION = 1
ARCHITECTURES = ("x86_64", "aarch64")


def _check(pattern: str, text: str, what: str) -> None:
    if not re.fullmatch(pattern, text):
        raise records.FieldError(f"{text!r} is not {what}")


def _check_sha256(text: str) -> None:
    _check("[0-9a-f]{64}", text, "a SHA-256 (64 hex digits in lower case)")


@dataclass(frozen=True)
class LockedFile:
    """A file that a component takes from a package."""

    role: str
    size: int
    sha256: str

    def __post_init__(self) -> None:
        _check_sha256(self.sha256)


@dataclass(frozen=True)
class Package:
    """A wheel or source archive. `files` is by path in the sandbox, and leaves headers out."""

    name: str
    version: str
    file: str
    sha256: str
    size: int = 0
    files: dict[str, LockedFile] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # These become lines of a requirements file, and a path.
        for text in (self.name, self.version, self.file):
            _check(r"\w[\w.+!-]*", text, "a name, version or file name of a package")
        _check_sha256(self.sha256)
        for path in self.files:
            records.check_relative(path)


@dataclass(frozen=True)
class Lock:
    """`architectures` maps an architecture and a component to its packages, the main one first."""

    runtime: str
    version: str
    architectures: dict[str, dict[str, tuple[Package, ...]]]
    format_version: int = FORMAT_VERSION

    def __post_init__(self) -> None:
        _check(r"\d+\.\d+", self.version, "a version such as 13.0")
        for architecture, components in self.architectures.items():
            _check("|".join(ARCHITECTURES), architecture, " or ".join(ARCHITECTURES))
            for name, packages in components.items():
                if not packages:
                    raise records.FieldError(f"{name} has no package")

    def to_bytes(self) -> bytes:
        """The contents of the lock file."""
        return json_bytes(dataclasses.asdict(self))


def read(path: Path) -> Lock:
    """The lock in `path`."""
    remedy = "Write the lock again with `gpu-sandbox lock`."
    return records.read_versioned(Lock, path, FORMAT_VERSION, remedy)
