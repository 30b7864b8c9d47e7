"""The files of a sandbox with their components and roles, with or without a manifest."""

import os
import stat
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.files import sha256_of
from gpu_sandbox.model import manifest
from gpu_sandbox.model.manifest import ComponentEntry, FileEntry, Manifest
from gpu_sandbox.spec import components
from gpu_sandbox.spec.components import LOADER, OWN_COMPONENT, Runtime
from gpu_sandbox.tree.walk import walk

# The component of a file that neither a manifest nor the component data accounts for.
OTHER = "other"
_FOLDER_ROLES = {"bin": "tool", "include": "header", "licenses": "license"}


@dataclass(frozen=True)
class Inventory:
    """What is in `directory` now, less the manifest. Hashes are the manifest's, or empty."""

    directory: Path
    runtime: Runtime
    manifest: Manifest | None
    files: dict[str, FileEntry]

    def component(self, name: str) -> ComponentEntry:
        """A component's version and licence, as far as they are known."""
        if self.manifest and name in self.manifest.components:
            return self.manifest.components[name]
        known = self.runtime.components.get(name)
        return ComponentEntry("", known.license if known else "")

    def title(self) -> str:
        """Such as `cuda 13.0 for x86_64`."""
        if not self.manifest:
            return f"{self.runtime.name} sandbox with no manifest"
        return title_of(self.manifest)

    def check_manifest(self, *, hashes: bool = False) -> None:
        """Refuse to go on where a manifest says other than the files do."""
        if not self.manifest:
            return
        listed = self.manifest.files
        for path in sorted(listed.keys() | self.files.keys()):
            if path not in self.files:
                cause = "is in the manifest but missing"
            elif path not in listed:
                cause = "is not in the manifest"
            elif self.files[path].size != listed[path].size or (
                hashes and sha256_of(self.directory / path) != listed[path].sha256
            ):
                cause = "has changed since the manifest was written"
            else:
                continue
            raise GpuSandboxError(self.directory / path, cause, "Build the sandbox again.")


def title_of(listed: Manifest) -> str:
    """A manifest's runtime, version and architecture, for people."""
    return " ".join(f"{listed.runtime} {listed.runtime_version} for {listed.architecture}".split())


def by_component(files: Mapping[str, FileEntry]) -> dict[str, dict[str, FileEntry]]:
    """`files` grouped by component, with both levels sorted."""
    groups: dict[str, dict[str, FileEntry]] = {}
    for path in sorted(files):
        groups.setdefault(files[path].component, {})[path] = files[path]
    return dict(sorted(groups.items()))


def take(directory: Path) -> Inventory:
    """List the sandbox in `directory`. No file but the manifest is read."""
    listed = manifest.read(directory) if (directory / manifest.NAME).exists() else None
    runtime = (
        components.load_runtime(listed.runtime) if listed else components.detect_runtime(directory)
    )
    files = {}
    for path in sorted(set(walk(directory)) - {manifest.NAME}):
        size = _size(directory / path)
        entry = listed.files.get(path) if listed else None
        if entry is None:
            role = _FOLDER_ROLES.get(path.partition("/")[0], "runtime")
            entry = FileEntry(OTHER if listed else _guess_owner(runtime, path), "", role, size, "")
        elif entry.size != size:
            entry = FileEntry(entry.component, entry.version, entry.role, size, "")
        files[path] = entry
    return Inventory(directory, runtime, listed, files)


def _size(path: Path) -> int:
    if path.is_symlink() and not os.path.exists(path):
        raise GpuSandboxError(path, "is a link that leads to no file", "Mend or remove it.")
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        raise GpuSandboxError(path, "is not a regular file", "Remove it from the sandbox.")
    return status.st_size


def _guess_owner(runtime: Runtime, path: str) -> str:
    parts = path.split("/")
    if parts[0] == "licenses" and len(parts) > 2:
        return parts[1]
    if parts[-1] in (runtime.shim, LOADER):
        return OWN_COMPONENT
    if owner := runtime.owner(path):
        return owner.name
    for each in runtime.components.values():
        listed = components.matches(path, each.tools + each.data)
        if listed or (each.library_dir != "lib" and path.startswith(each.library_dir + "/")):
            return each.name
    return OTHER
