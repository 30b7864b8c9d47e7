"""Describes the parts of a sandbox as its manifest."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gpu_sandbox import __version__
from gpu_sandbox.base.files import sha256_of
from gpu_sandbox.model.manifest import ComponentEntry, FileEntry, Manifest, Origin
from gpu_sandbox.spec.components import OWN_COMPONENT, Runtime


@dataclass(frozen=True)
class Placed:
    """A file or folder, now at `source`. An empty `sha256` is worked out."""

    source: str
    role: str
    sha256: str = ""
    edits: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Part:
    """Files of one component, by path in the sandbox. A component may come in several parts."""

    name: str
    version: str
    license: str
    files: dict[str, Placed]
    packages: tuple[Origin, ...] = ()
    # Edits that only a fetch or an action could tell, such as those inside a folder.
    edits: dict[str, dict[str, Any]] = field(default_factory=dict)


def plugin_edits(runtime: Runtime) -> dict[str, Any]:
    """The edits that send a plugin's `dlopen` through the shim beside it."""
    return {
        "add_needed": [runtime.shim],
        "rename_dynamic_symbols": {"dlopen": runtime.entry},
        "rpath_tag": "rpath",
        "set_rpath": "$ORIGIN",
    }


def describe(parts: Sequence[Part], **about: Any) -> Manifest:
    """The manifest of `parts`. `about` has the fields that concern the whole sandbox."""
    components: dict[str, ComponentEntry] = {}
    files = {}
    for part in parts:
        version = __version__ if part.name == OWN_COMPONENT else part.version
        entry = components.setdefault(
            part.name, ComponentEntry(version, part.license, part.packages)
        )
        for path, placed in part.files.items():
            for name, source in _expand(path, Path(placed.source)):
                sha256 = placed.sha256 or sha256_of(source)
                size = source.stat().st_size
                edits = placed.edits or part.edits.get(name, {})
                files[name] = FileEntry(part.name, entry.version, placed.role, size, sha256, edits)
    return Manifest(components=components, files=files, **about)


def _expand(path: str, source: Path) -> Iterator[tuple[str, Path]]:
    if not source.is_dir():
        yield path, source
    for folder, _, names in os.walk(source, followlinks=True):
        for name in names:
            file = Path(folder, name)
            yield Path(path, file.relative_to(source)).as_posix(), file
