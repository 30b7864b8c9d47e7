"""`manifest.json`: what a sandbox holds and where each file came from."""

import dataclasses
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gpu_sandbox.base import records
from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.text import json_bytes

NAME = "manifest.json"
FORMAT_VERSION = 1
ROLES = ("runtime", "tool", "header", "license")


@dataclass(frozen=True)
class Origin:
    """A wheel, source archive or Debian package that a component was taken from."""

    name: str
    version: str
    file: str
    sha256: str


@dataclass(frozen=True)
class ComponentEntry:
    """A component of the sandbox. `license` is an SPDX expression."""

    version: str
    license: str
    packages: tuple[Origin, ...] = ()


@dataclass(frozen=True)
class FileEntry:
    """A file of the sandbox. `edits` is empty where the file is as its maker published it."""

    component: str
    version: str
    role: str
    size: int
    sha256: str
    edits: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.role not in ROLES:
            raise records.FieldError(f"role {self.role!r} is not one of {', '.join(ROLES)}")


@dataclass(frozen=True)
class Manifest:
    """`files` is keyed by path in the sandbox, and lists every file but the manifest itself.

    `host_libraries` are the names, beyond the host policy, that its maker lets come from the host.
    `has_tools` is false where the tools were left out on purpose.
    """

    runtime: str
    runtime_version: str
    architecture: str
    components: dict[str, ComponentEntry]
    files: dict[str, FileEntry]
    host_libraries: tuple[str, ...] = ()
    has_tools: bool = True
    format_version: int = FORMAT_VERSION

    def __post_init__(self) -> None:
        for name in self.components:
            records.check_relative(name)
        for path, entry in self.files.items():
            records.check_relative(path)
            if entry.component not in self.components:
                raise records.FieldError(f"{path} is of the unlisted component {entry.component!r}")

    def to_bytes(self) -> bytes:
        """The contents of `manifest.json`."""
        return json_bytes(dataclasses.asdict(self))


def read(directory: Path) -> Manifest:
    """The manifest of the sandbox in `directory`."""
    path = directory / NAME
    if not path.exists():
        cause = f"has no {NAME}" if directory.is_dir() else "is not a folder"
        raise GpuSandboxError(
            directory, cause, "Name a sandbox made by Bazel or by `gpu-sandbox assemble`."
        )
    return records.read_versioned(Manifest, path, FORMAT_VERSION, "Build the sandbox again.")
