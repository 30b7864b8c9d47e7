"""Compares two sandboxes, so that a library whose soname went up reads as one change."""

import filecmp
import functools
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from packaging.version import InvalidVersion, Version

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.files import sha256_of
from gpu_sandbox.model import graph, manifest
from gpu_sandbox.model.manifest import ComponentEntry, FileEntry, Manifest
from gpu_sandbox.model.needs import oldest_glibc
from gpu_sandbox.model.sandbox import Sandbox, by_component
from gpu_sandbox.spec.names import is_library, stem


@dataclass(frozen=True)
class Side:
    """A sandbox, or only its manifest, in which case `directory` is None."""

    directory: Path | None
    facts: dict[str, str]  # About the whole, such as its architecture.
    components: dict[str, ComponentEntry]
    files: dict[str, FileEntry]

    @functools.cached_property
    def stand_ins(self) -> set[str]:
        """Their paths."""
        return {path for path, entry in self.files.items() if entry.is_stand_in}

    def size(self, component: str | None = None) -> int:
        """The bytes of one component, or of all."""
        return sum(e.size for e in self.files.values() if component in (None, e.component))


@dataclass(frozen=True)
class FileChange:
    """`change` is added, removed, changed, moved (to another component), upgraded or downgraded."""

    change: str
    old_path: str | None
    new_path: str | None
    old_size: int
    new_size: int
    old_is_stand_in: bool
    new_is_stand_in: bool


@dataclass(frozen=True)
class ComponentChange:
    """`change` is added, removed, upgraded, downgraded, or changed within one version."""

    name: str
    change: str
    old_version: str | None
    new_version: str | None
    old_license: str | None
    new_license: str | None
    old_size: int
    new_size: int
    packages: dict[str, tuple[str | None, str | None]]  # The old and the new version, by name.
    files: list[FileChange]


@dataclass(frozen=True)
class Difference:
    """`facts` has the old and the new value of each fact that differs."""

    identical: bool
    old_size: int
    new_size: int
    facts: dict[str, tuple[str, str]]
    components: list[ComponentChange]
    unchanged: list[str]


def load(path: Path) -> Side:
    """A sandbox's folder, or a manifest that was kept from one."""
    remedy = "Name a sandbox or its manifest.json."
    if not path.exists():
        raise GpuSandboxError(path, "does not exist", remedy)
    if not path.is_dir():
        listed = manifest.read_file(path, remedy)
        return Side(None, _facts(listed), listed.components, listed.files)
    sandbox = Sandbox(path)
    loads = graph.build(sandbox)
    facts = _facts(sandbox.manifest)
    facts |= {"glibc": oldest_glibc(sandbox), "host_libraries": " ".join(loads.host())}
    names = {*by_component(sandbox.files), *sandbox.manifest.components}
    return Side(path, facts, {name: sandbox.component(name) for name in names}, sandbox.files)


def _facts(listed: Manifest) -> dict[str, str]:
    keys = "runtime", "runtime_version", "architecture", "seal"
    return {key: value for key in keys if (value := getattr(listed, key))}


def compare(old: Side, new: Side) -> Difference:
    """What changed from `old` to `new`. Where both are folders, their bytes decide."""
    files: dict[str, list[FileChange]] = defaultdict(list)
    for before, after in _pairs(old, new):
        if change := _file_change(old, new, before, after):
            sizes = old.files[before].size if before else 0, new.files[after].size if after else 0
            owner = new.files[after] if after else old.files[before]
            kinds = before in old.stand_ins, after in new.stand_ins
            paths = before or None, after or None
            files[owner.component].append(FileChange(change, *paths, *sizes, *kinds))
    changed, unchanged = [], []
    for name in sorted(old.components.keys() | new.components.keys()):
        a, b = old.components.get(name), new.components.get(name)
        sizes = old.size(name), new.size(name)
        same = a and b and (a.version, a.license, sizes[0]) == (b.version, b.license, sizes[1])
        packages = _package_changes(a, b) if a and b else {}
        if same and not files[name] and not packages:
            unchanged.append(name)
            continue
        change = _direction(a.version, b.version) if a and b else "added" if b else "removed"
        versions = a.version if a else None, b.version if b else None
        licenses = a.license if a else None, b.license if b else None
        changed.append(
            ComponentChange(name, change, *versions, *licenses, *sizes, packages, files[name])
        )
    facts = {k: (v, new.facts[k]) for k, v in old.facts.items() if new.facts.get(k, v) != v}
    return Difference(not (changed or facts), old.size(), new.size(), facts, changed, unchanged)


def _package_changes(
    old: ComponentEntry, new: ComponentEntry
) -> dict[str, tuple[str | None, str | None]]:
    """The packages that came, went or changed version, where the component's own does not say."""
    before, after = ({p.name: p.version for p in entry.packages} for entry in (old, new))
    versions = {name: (before.get(name), after.get(name)) for name in sorted(before | after)}
    told = old.version, new.version
    return {name: pair for name, pair in versions.items() if pair[0] != pair[1] and pair != told}


def _pairs(old: Side, new: Side) -> list[tuple[str, str]]:
    """Each old path with its new one. An empty path stands for no file."""
    pairs = [(path, path) for path in old.files.keys() & new.files.keys()]
    gone = _by_stem(old.files.keys() - new.files.keys())
    come = _by_stem(new.files.keys() - old.files.keys())
    for key in gone.keys() | come.keys():
        if len(gone[key]) == len(come[key]):
            pairs += zip(gone[key], come[key], strict=True)
        else:
            pairs += [(path, "") for path in gone[key]] + [("", path) for path in come[key]]
    return sorted(pairs, key=lambda pair: (pair[1] or pair[0], pair))


def _by_stem(paths: Iterable[str]) -> dict[tuple[str, str], list[str]]:
    groups = defaultdict(list)
    for path in sorted(paths, key=lambda path: _version_in(path) or Version("0")):
        # Some libraries carry their version before the `.so`, as libLLVM-17.so.1 does.
        name = re.sub(r"-[0-9.]+$", "", stem(path)) if is_library(path) else stem(path)
        groups[os.path.dirname(path), name].append(path)
    return groups


def _file_change(old: Side, new: Side, before: str, after: str) -> str | None:
    if not (before and after):
        return "added" if after else "removed"
    if before != after:
        return _direction(os.path.basename(before), os.path.basename(after))
    if not _same_bytes(old, new, before):
        return "changed"
    return "moved" if old.files[before].component != new.files[after].component else None


def _same_bytes(old: Side, new: Side, path: str) -> bool:
    if old.files[path].size != new.files[path].size:
        return False
    if old.directory and new.directory:
        a, b = old.directory / path, new.directory / path
        return a.samefile(b) or filecmp.cmp(a, b, shallow=False)
    first, second = (
        sha256_of(side.directory / path) if side.directory else side.files[path].sha256
        for side in (old, new)
    )
    return first == second


def _direction(old: str, new: str) -> str:
    before, after = _version_in(old), _version_in(new)
    if before is None or after is None or before == after:
        return "changed"
    return "upgraded" if before < after else "downgraded"


def _version_in(text: str) -> Version | None:
    """`text` as a version. In a file name or a Debian version, its numbers stand for one."""
    try:
        return Version(text)
    except InvalidVersion:
        numbers = re.findall(r"[0-9]{1,18}", text)
        return Version(".".join(numbers)) if numbers else None
