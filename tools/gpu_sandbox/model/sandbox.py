"""A sandbox on disk, read once for every command. Nothing in it is executed."""

import dataclasses
import functools
import posixpath
import stat
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from gpu_sandbox import elf
from gpu_sandbox.base.errors import GpuSandboxError, from_os_error
from gpu_sandbox.base.files import sha256_of
from gpu_sandbox.model import manifest
from gpu_sandbox.model.manifest import ComponentEntry, FileEntry
from gpu_sandbox.spec import names
from gpu_sandbox.spec.components import UNKNOWN_COMPONENT, Component, host_libraries
from gpu_sandbox.spec.names import matches, stem
from gpu_sandbox.tree.walk import walk

# GPU code objects are ELF files too, but the host's dynamic loader never reads them.
_GPU_MACHINES = ("amdgpu", "cuda")


@dataclass(frozen=True)
class Finding:
    """A `rule` that the file at `path` breaks. The message gives the cause and the way out."""

    rule: str
    path: str
    message: str


@dataclass(frozen=True)
class Note(Finding):
    """What may be wrong, or is worth knowing, and fails nothing."""


@dataclass(frozen=True)
class Binary:
    """A library or program."""

    file: Path
    facts: elf.Facts

    @functools.cached_property
    def symbols(self) -> Sequence[elf.Symbol]:
        """Its dynamic symbols."""
        return elf.symbols(self.file)


class Sandbox:
    """The files that are in `directory` now.

    `files` has every file but the manifest, by path; its hashes are the manifest's, or empty.
    A file that cannot be read is an error, unless `tolerant` is set: then it is in `unreadable`.
    `allowed` names more libraries that may come from the host. `hashed` is `manifest.describe`'s.
    """

    def __init__(
        self,
        directory: Path,
        allowed: Sequence[str] = (),
        *,
        tolerant: bool = False,
        hashed: bool = False,
    ) -> None:
        self.directory, self._tolerant = directory, tolerant
        self.unreadable: dict[str, GpuSandboxError] = {}
        self.manifest = self._read_manifest() or manifest.describe(directory, hashed=hashed)
        self.runtime, self.trimmed = self.manifest.definition, frozenset(self.manifest.trimmed)
        self.stand_ins = frozenset(self.manifest.stand_ins)
        self._allowed = [*map(stem, [*allowed, *self.manifest.host_libraries])]
        self._host_policy = host_libraries()
        self.files: dict[str, FileEntry] = {}
        for path in sorted(set(walk(directory)) - {manifest.NAME}):
            try:
                self.files[path] = self._describe(path)
            except GpuSandboxError as error:
                self._cannot_read(path, error)

    def _read_manifest(self) -> manifest.Manifest | None:
        try:
            file = self.directory / manifest.NAME
            return manifest.read_file(file) if file.exists() else None
        except GpuSandboxError as error:
            self._cannot_read(manifest.NAME, error)
            return None

    def _cannot_read(self, path: str, error: GpuSandboxError) -> None:
        if not self._tolerant:
            raise error
        self.unreadable[path] = error

    def _describe(self, path: str) -> FileEntry:
        size = _size_of_regular_file(self.directory / path)
        if entry := self.manifest.files.get(path):
            return entry if entry.size == size else dataclasses.replace(entry, size=size, sha256="")
        return FileEntry(UNKNOWN_COMPONENT, "", names.role_by_path(path), size, "")

    @functools.cached_property
    def binaries(self) -> dict[str, Binary]:
        """The files that the host's dynamic loader can load or start, by path."""
        found = {}
        for path in self.files:
            file = self.directory / path
            try:
                if (self._tolerant and names.is_bundled_library(path)) or elf.is_elf(file):
                    facts = elf.read(file)
                    if facts.machine not in _GPU_MACHINES and facts.segments:
                        found[path] = Binary(file, facts)
            except GpuSandboxError as error:
                self._cannot_read(path, error)
            except OSError as error:
                self._cannot_read(path, from_os_error(error, file))
        return found

    @functools.cached_property
    def libraries(self) -> dict[str, str]:
        """The stem of each library in `lib/`, to its path."""
        return {stem(path): path for path in self.files if names.is_bundled_library(path)}

    @functools.cached_property
    def components(self) -> dict[str, Component]:
        """The known components that have a file here, licences aside."""
        present = {entry.component for entry in self.files.values() if entry.role != "license"}
        return {name: each for name, each in self.runtime.components.items() if name in present}

    @functools.cached_property
    def major_version(self) -> str:
        """The runtime's major version, by its own libraries or else the manifest; or nothing."""
        paths = filter(None, map(self.libraries.get, self.runtime.versioned_by))
        stated = self.manifest.runtime_version.partition(".")[0]
        return next(filter(None, map(names.major_version, paths)), stated)

    def component(self, name: str) -> ComponentEntry:
        """A component's version and licence, as far as they are known."""
        return self.manifest.components.get(name, ComponentEntry("", ""))

    def component_of(self, path: str) -> Component | None:
        """The data of the component that a file belongs to, or would if it were here."""
        entry = self.files.get(path) or self.manifest.files.get(path)
        name = entry.component if entry else self.runtime.owner_of_path(path)
        return self.runtime.components.get(name)

    def exemption(self, rule: str, path: str) -> str | None:
        """The reason that the component data gives for `path` breaking one of verify's rules."""
        component = self.component_of(path)
        return component.exemption(rule, path, self.major_version) if component else None

    def is_driver(self, name: str) -> bool:
        """Whether the library `name` belongs to the GPU's driver."""
        return matches(stem(name), self.runtime.driver)

    def is_allowed(self, name: str) -> bool:
        """Whether the sandbox's maker lets the library `name` come from the host."""
        return matches(stem(name), self._allowed)

    def is_host(self, name: str) -> bool:
        """Whether the library `name` may come from the host."""
        return name in self._host_policy or self.is_driver(name) or self.is_allowed(name)

    def find(self, name: str, user: str) -> str | None:
        """The path of the bundled library that the file `user` gets for the soname `name`."""
        places = (posixpath.join(posixpath.dirname(user), name), f"lib/{name}")
        return next((path for path in places if path in self.files), None)

    def missing_libraries(self, path: str) -> list[str]:
        """The libraries that a binary is linked to, and that are neither here nor the host's."""
        needed = self.binaries[path].facts.needed
        return [name for name in needed if not (self.find(name, path) or self.is_host(name))]

    def manifest_mismatches(self, *, hashes: bool = False) -> Iterator[tuple[str, str]]:
        """Each path whose file is not as the manifest says, with how it differs."""
        listed, same_size = self.manifest.files, []
        for path in sorted(listed.keys() | self.files.keys()):
            if path not in self.files:
                yield path, "is in the manifest but missing"
            elif path not in listed:
                yield path, "is not in the manifest"
            elif (size := self.files[path].size) != listed[path].size:
                yield path, f"has changed: it has {size} bytes, not {listed[path].size}"
            elif listed[path].sha256:
                same_size.append(path)
        if hashes:
            from concurrent.futures import ThreadPoolExecutor  # Slow to import.

            with ThreadPoolExecutor() as pool:
                found = pool.map(sha256_of, (self.directory / path for path in same_size))
                for path, sha256 in zip(same_size, found, strict=True):
                    if sha256 != listed[path].sha256:
                        yield path, f"has changed: its SHA-256 is {sha256}, not the manifest's"

    def check_manifest(self, *, hashes: bool = False) -> None:
        """Refuse to go on where a file is not as the manifest says."""
        for path, cause in self.manifest_mismatches(hashes=hashes):
            raise GpuSandboxError(self.directory / path, cause, "Build or copy the sandbox again.")


def by_component(files: Mapping[str, FileEntry]) -> dict[str, dict[str, FileEntry]]:
    """`files` grouped by component, with both levels sorted."""
    groups: dict[str, dict[str, FileEntry]] = {}
    for path in sorted(files):
        groups.setdefault(files[path].component, {})[path] = files[path]
    return dict(sorted(groups.items()))


def _size_of_regular_file(file: Path) -> int:
    try:
        status = file.stat()
    except OSError as error:
        if file.is_symlink():
            remedy = "Copy the sandbox again, following links (cp -rL)."
            raise GpuSandboxError(file, "is a link that leads to no file", remedy) from error
        raise from_os_error(error, file) from error
    if not stat.S_ISREG(status.st_mode):
        raise GpuSandboxError(file, "is not a regular file", "Remove it from the sandbox.")
    return status.st_size
