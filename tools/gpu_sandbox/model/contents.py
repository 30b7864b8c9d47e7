"""A sandbox on disk, read once for all the checks. Nothing in it is executed."""

import functools
import os
import posixpath
import re
import stat
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gpu_sandbox import elf
from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.model import manifest
from gpu_sandbox.spec.components import (
    Component,
    Runtime,
    detect_runtime,
    host_libraries,
    load_runtime,
    matches,
    stem,
)
from gpu_sandbox.tree.walk import walk

# GPU code objects are ELF files too, but no loader of the host's reads them.
_GPU_MACHINES = ("amdgpu", "cuda")


@dataclass(frozen=True)
class Finding:
    """A `rule` that the file at `path` breaks. The message gives the cause and the way out."""

    rule: str
    path: str
    message: str


@dataclass(frozen=True)
class Binary:
    """A library or executable."""

    facts: elf.Facts
    symbols: Sequence[elf.Symbol]


class Sandbox:
    """`files` has each file's status and `binaries` each ELF file's tables, by path."""

    def __init__(self, directory: Path, allowed: Sequence[str] = ()) -> None:
        self.directory = directory
        self.unreadable: list[Finding] = []
        self.manifest = self._read_manifest()
        self.runtime: Runtime = (
            load_runtime(self.manifest.runtime) if self.manifest else detect_runtime(directory)
        )
        extra = [*allowed, *(self.manifest.host_libraries if self.manifest else ())]
        self._allowed = [stem(name) for name in extra]
        self._host = host_libraries()
        self.files: dict[str, os.stat_result] = {}
        self.binaries: dict[str, Binary] = {}
        for path in walk(directory):
            self._read(path)

    def _read_manifest(self) -> manifest.Manifest | None:
        if not (self.directory / manifest.NAME).exists():
            return None
        try:
            return manifest.read(self.directory)
        except GpuSandboxError as error:
            self._cannot_read(manifest.NAME, f"{error.cause}. {error.remedy}")
            return None

    def _read(self, path: str) -> None:
        file = self.directory / path
        try:
            status = file.stat()
            if not stat.S_ISREG(status.st_mode):
                self._cannot_read(path, "is not a regular file. Remove it.")
                return
            self.files[path] = status
            if re.fullmatch(r"lib/[^/]+\.so(\.\d+)*", path) or elf.is_elf(file):
                facts = elf.read(file)
                if facts.machine not in _GPU_MACHINES and facts.segments:
                    self.binaries[path] = Binary(facts, elf.symbols(file))
        except GpuSandboxError as error:
            self._cannot_read(path, f"{error.cause}. {error.remedy}")
        except OSError as error:
            cause = (
                "is a link to nothing"
                if file.is_symlink()
                else f"cannot be read ({error.strerror})"
            )
            self._cannot_read(path, f"{cause}. Copy the sandbox again, following links (cp -rL).")

    def _cannot_read(self, path: str, message: str) -> None:
        self.unreadable.append(Finding("unreadable", path, message))

    def is_driver(self, name: str) -> bool:
        """Whether the library `name` belongs to the GPU's driver."""
        return matches(stem(name), self.runtime.driver)

    def is_allowed(self, name: str) -> bool:
        """Whether the sandbox's maker lets the library `name` come from the host."""
        return matches(stem(name), self._allowed)

    def is_host(self, name: str) -> bool:
        """Whether the library `name` may come from the host."""
        return name in self._host or self.is_driver(name) or self.is_allowed(name)

    def find(self, name: str, user: str) -> str | None:
        """The path of the bundled library that the file `user` gets for the soname `name`."""
        places = (posixpath.join(posixpath.dirname(user), name), f"lib/{name}")
        return next((path for path in places if path in self.files), None)

    @functools.cached_property
    def stems(self) -> dict[str, str]:
        """The stem of each library in `lib/`, to its path."""
        return {stem(path): path for path in self.files if posixpath.dirname(path) == "lib"}

    @functools.cached_property
    def major_version(self) -> str:
        """The runtime's major version, by its own library or else the manifest; or nothing."""
        suffix = self.stems.get(self.runtime.versioned_by, "").partition(".so.")[2]
        return (suffix or (self.manifest.runtime_version if self.manifest else "")).partition(".")[
            0
        ]

    def component_of(self, path: str) -> Component | None:
        """The component that a file belongs to, by the manifest or else by its name."""
        components = self.runtime.components
        if self.manifest and path in self.manifest.files:
            return components.get(self.manifest.files[path].component)
        for component in components.values():
            in_own_folder = component.library_dir != "lib" and path.startswith(
                component.library_dir + "/"
            )
            if in_own_folder or path in (*component.tools, *component.data):
                return component
        return self.runtime.owner(path) if path.startswith("lib/") else None

    @functools.cached_property
    def components(self) -> dict[str, Component]:
        """The components that have a file here, licences aside."""
        found = (self.component_of(path) for path in self.files if not path.startswith("licenses/"))
        return {component.name: component for component in found if component}
