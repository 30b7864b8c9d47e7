"""`manifest.json`: what a sandbox holds, where each file came from, and how to judge it."""

import dataclasses
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gpu_sandbox.base import checksum, records
from gpu_sandbox.base.text import json_bytes, read_json
from gpu_sandbox.model import migration
from gpu_sandbox.spec.components import Runtime
from gpu_sandbox.spec.names import ROLES

NAME = "manifest.json"
FORMAT_VERSION = 2
STAND_IN = {"stand_in": True}  # The `edits` of a stand-in.


@dataclass(frozen=True)
class Origin:
    """A wheel, source archive or Debian package that a component was taken from."""

    name: str
    version: str
    file: str  # For an installed wheel, the name of its .dist-info folder.
    sha256: str
    pinned: bool = False  # The user chose this version on purpose.
    source: str = ""  # For a Debian package, the name and version of its source package.
    debian_suite: str = ""  # Such as `trixie`, where a lock says so.

    @property
    def is_wheel(self) -> bool:
        """Whether it is one, installed or not."""
        return self.file.endswith((".whl", ".dist-info"))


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

    @property
    def is_stand_in(self) -> bool:
        """Whether `trim` generated it in place of a library, with none of that one's code."""
        return self.edits == STAND_IN


@dataclass(frozen=True)
class Manifest:
    """`files` is keyed by path in the sandbox, and lists every file but the manifest itself."""

    runtime: str
    runtime_version: str
    architecture: str
    components: dict[str, ComponentEntry]
    files: dict[str, FileEntry]
    definition: Runtime  # The component data that it was built with.
    seal: str  # What the launcher seals unless told otherwise: `plugin` or `process`.
    host_libraries: tuple[str, ...] = ()  # More that its maker lets come from the host.
    has_tools: bool = True  # False where the tools were left out on purpose.
    trimmed: tuple[str, ...] = ()  # The paths that `trim` removed.

    def __post_init__(self) -> None:
        for name in (*self.components, *self.trimmed):
            records.check_relative(name)
        for path, entry in self.files.items():
            records.check_relative(path)
            if entry.component not in self.components:
                cause = f"{path} belongs to the component {entry.component!r}, which is not listed"
                raise records.FieldError(cause)

    def title(self) -> str:
        """Such as `cuda 13.0 for x86_64`."""
        return " ".join(f"{self.runtime} {self.runtime_version} for {self.architecture}".split())

    @property
    def stand_ins(self) -> list[str]:
        """Their paths."""
        return sorted(path for path, entry in self.files.items() if entry.is_stand_in)

    def has_only_stand_ins(self, component: str) -> bool:
        """Whether nothing else is left of `component`, but for its licences."""
        own = [e for e in self.files.values() if e.component == component and e.role != "license"]
        return bool(own) and all(entry.is_stand_in for entry in own)

    def subset(self, paths: Collection[str]) -> "Manifest":
        """With only the files `paths`, and without the components that lose every file."""
        files = {path: entry for path, entry in self.files.items() if path in paths}
        gone = {e.component for e in self.files.values()} - {e.component for e in files.values()}
        components = {name: entry for name, entry in self.components.items() if name not in gone}
        return dataclasses.replace(self, files=files, components=components)

    def to_bytes(self) -> bytes:
        """The contents of `manifest.json`, in the newest format."""
        document, definition = dataclasses.asdict(self), _without_defaults(self.definition)
        document |= {"definition": definition, "format_version": FORMAT_VERSION}
        return json_bytes(checksum.with_checksum(document))


def was_edited(directory: Path) -> bool:
    """Whether a readable manifest was changed by hand."""
    return checksum.was_edited(read_json(directory / NAME, migration.NAME_A_SANDBOX))


def _without_defaults(value: Any) -> Any:
    """Component data as JSON. Most of its fields are unused in most components."""
    if dataclasses.is_dataclass(value):
        fields = ((each, getattr(value, each.name)) for each in dataclasses.fields(value))
        return {f.name: _without_defaults(v) for f, v in fields if v not in (f.default, {})}
    if isinstance(value, dict):
        return {key: _without_defaults(each) for key, each in value.items()}
    return [*map(_without_defaults, value)] if isinstance(value, tuple) else value


def read_file(path: Path, remedy: str = "Build the sandbox again.") -> Manifest:
    """A manifest, less any fields that a later release added."""
    return records.read_versioned(
        Manifest, path, FORMAT_VERSION, remedy, ignore_unknown=True, upgrade=migration.upgrade
    )


def describe(directory: Path, *, hashed: bool = False) -> Manifest:
    """The manifest that a hand-made sandbox lacks. Only with `hashed` does it have hashes."""
    document = migration.upgrade(migration.describe(directory, hashed=hashed))
    return records.convert(Manifest, document, ignore_unknown=True)
