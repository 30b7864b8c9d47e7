"""Lays out ROCm's trees and packages as a sandbox's files, before they are patched and pruned."""

import dataclasses
import os
import posixpath
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from gpu_sandbox.assembly.plan import UNKNOWN_VERSION, Part, PartFile
from gpu_sandbox.assembly.unpack import is_usable_name, require_usable_name
from gpu_sandbox.base.claim import remove_tree
from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.files import sha256_of
from gpu_sandbox.packages import deb_lock
from gpu_sandbox.spec.components import Runtime, load_runtime
from gpu_sandbox.spec.names import stem
from gpu_sandbox.vendors.rocm import relocate, selection, sources
from gpu_sandbox.vendors.rocm.selection import Taken
from gpu_sandbox.vendors.rocm.sources import Found

_VERSION = ".info/version"


def unpack(
    paths: Sequence[Path], root: Path, data: Sequence[str] = (), exclude: Sequence[str] = ()
) -> tuple[dict[str, Part], list[Path]]:
    """Fill `root` from `paths`: its components, and the files and folders that decided them.

    Files of a folder become links to it. `data` and `exclude` are patterns below the prefix.
    """

    def is_wanted(name: str) -> bool:
        known = selection.is_real_library(name) or selection.is_license(name) or name == _VERSION
        return bool(known or selection.place_data(name, data)) and not selection.is_named(
            name, exclude
        )

    runtime, scratch = load_runtime("rocm"), root / ".incoming"
    try:
        expanded = [each for path in paths for each in sources.expand(path)]
        found = [
            each
            for number, source in enumerate(expanded)
            for each in sources.read(source, scratch / str(number), is_wanted)
        ]
        chosen, moved = _choose(runtime, found, data)
        if not any(each.role == "runtime" for each in chosen.values()):
            raise GpuSandboxError(
                ", ".join(map(str, paths)),
                "holds no ROCm library and no kernels",
                "Name a ROCm tree such as /opt/rocm, or its packages.",
            )
        _add_licenses(chosen, found)
        _add_bin_folder(chosen, scratch)
        parts = _group(chosen, _write(runtime, chosen, moved, root), _tree_version(found))
    finally:
        remove_tree(scratch)
    return parts, _paths_to_watch([*paths, *expanded], chosen)


def with_suite(part: Part, lock: deb_lock.Lock | None) -> Part:
    """`part`, with the suite of each package that `lock` has. A package does not tell its own."""
    suites = {each.sha256: lock.suite for each in lock.packages} if lock else {}
    packages = (
        dataclasses.replace(each, debian_suite=suites.get(each.sha256, ""))
        for each in part.packages
    )
    return dataclasses.replace(part, packages=tuple(packages))


def _choose(
    runtime: Runtime, found: Sequence[Found], data: Sequence[str]
) -> tuple[dict[str, Taken], dict[str, str]]:
    """The files by their new paths, and the new path for each old one."""
    files = [each for each in found if each.file]
    libraries = [each for each in files if selection.is_real_library(each.name)]
    chosen = selection.choose_libraries(runtime, libraries)
    # CMake's files name a library by any of its links.
    homes = {_family(taken.found.name): path for path, taken in chosen.items()}
    moved = {each.name: homes[key] for each in found if (key := _family(each.name)) in homes}
    for each in files:
        if each.name not in moved and (place := selection.place_data(each.name, data)):
            path, component, role = place
            require_usable_name(path, each.origin, "Leave it out with `exclude`.")
            chosen.setdefault(path, Taken(each, component, role))
            moved[each.name] = path
    return chosen, moved


def _family(name: str) -> tuple[str, str]:
    return posixpath.dirname(name), stem(name) if selection.is_real_library(name) else name


def _add_licenses(chosen: dict[str, Taken], found: Sequence[Found]) -> None:
    """A package's licence goes with each component that has files of it; a tree's, by name."""
    users: dict[Path, set[str]] = {}
    for taken in chosen.values():
        users.setdefault(taken.found.source, set()).add(taken.component)
    for each in found:
        if not each.file or not selection.is_license(each.name) or not is_usable_name(each.name):
            continue
        components = sorted(users.get(each.source, ()))
        owner = posixpath.basename(posixpath.dirname(each.name))
        if not each.package:
            components = [c for c in components if c in owner.lower()][-1:] or components[:1]
        for component in components:
            name = posixpath.join("licenses", component, owner, posixpath.basename(each.name))
            chosen.setdefault(name, Taken(each, component, "license"))


def _add_bin_folder(chosen: dict[str, Taken], scratch: Path) -> None:
    """HIP's CMake package refuses a prefix with no `bin`, and Bazel keeps no empty folder."""
    configs = [taken for path, taken in chosen.items() if path.endswith("/hip-config.cmake")]
    if configs:
        scratch.mkdir(parents=True, exist_ok=True)
        (file := scratch / "README").write_text("CMake's find_package(hip) needs this folder.\n")
        found = dataclasses.replace(configs[0].found, file=file, sha256=sha256_of(file))
        chosen.setdefault("bin/README", dataclasses.replace(configs[0], found=found))


def _tree_version(found: Sequence[Found]) -> str:
    texts = (each.file.read_bytes()[:99] for each in found if each.file and each.name == _VERSION)
    match = re.search(rb"\d[\w.+~-]*", next(texts, b""))
    return match[0].decode() if match else UNKNOWN_VERSION


def _write(
    runtime: Runtime, chosen: Mapping[str, Taken], moved: Mapping[str, str], root: Path
) -> dict[str, PartFile]:
    files = {path: taken.found.file for path, taken in chosen.items() if taken.found.file}
    texts = relocate.plan(files, relocate.Tree(files, moved))
    written = {}
    for path, file in files.items():
        taken, target = chosen[path], root / path
        target.parent.mkdir(parents=True, exist_ok=True)
        if path in texts:
            target.write_bytes(texts[path])
            written[path] = PartFile(str(target), taken.role, edits={"relocated": True})
            continue
        if taken.found.sha256:
            os.link(file, target)
        else:
            target.symlink_to(file.absolute())
        edits = selection.edits_for(runtime, path, chosen) if taken.role == "runtime" else {}
        written[path] = PartFile(str(target), taken.role, taken.found.sha256, pending_edits=edits)
    return written


def _group(
    chosen: Mapping[str, Taken], written: Mapping[str, PartFile], tree_version: str
) -> dict[str, Part]:
    """The files by component. A component has the version of its first file's package."""
    paths: dict[str, list[str]] = {}
    for path, taken in chosen.items():
        paths.setdefault(taken.component, []).append(path)

    def version_of(component: str) -> str:
        package = chosen[paths[component][0]].found.package if component in paths else None
        return package.version if package and package.version != UNKNOWN_VERSION else tree_version

    parts = {}
    for name, own in paths.items():
        packages = dict.fromkeys(p for path in own if (p := chosen[path].found.package))
        # A mixture of packages has no version of its own, so it goes by the runtime's.
        version = version_of("hip" if name in ("development", selection.SYSTEM) else name)
        parts[name] = Part(name, {path: written[path] for path in own}, version, tuple(packages))
    return parts


def _paths_to_watch(paths: Sequence[Path], chosen: Mapping[str, Taken]) -> list[Path]:
    """A link follows a change to its file, but not what was concluded from a file or a listing."""
    consulted = set(paths)
    for path, taken in chosen.items():
        file, source = taken.found.file, taken.found.source
        if file and not taken.found.sha256:
            consulted.update(folder for folder in file.parents if folder.is_relative_to(source))
            if path.endswith((".cmake", ".pc")) or selection.is_host_binary(file):  # It was read.
                consulted.add(file)
    return sorted(consulted)
