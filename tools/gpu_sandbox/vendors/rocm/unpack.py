"""Lays out ROCm's trees and packages as a sandbox's files, before they are patched and pruned."""

import dataclasses
import os
import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gpu_sandbox.base.atomic import remove_tree
from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.files import sha256_of
from gpu_sandbox.model.manifest import Origin
from gpu_sandbox.spec.components import Runtime, load_runtime, stem
from gpu_sandbox.vendors.rocm import relocate, selection, sources
from gpu_sandbox.vendors.rocm.selection import Choice
from gpu_sandbox.vendors.rocm.sources import Found

_VERSION = ".info/version"
_UNUSABLE = re.compile(r"[\x00-\x1f\x7f:\\]|(^|/)BUILD(\.bazel)?$")  # In a Bazel package.


@dataclass
class Unpacked:
    """What was laid out of one component. Everything is keyed by path in the sandbox."""

    version: str
    packages: list[Origin] = field(default_factory=list)
    roles: dict[str, str] = field(default_factory=dict)
    sha256: dict[str, str] = field(default_factory=dict)  # Where it is known.
    elf_edits: dict[str, dict[str, Any]] = field(default_factory=dict)  # Still to be made.
    relocated: list[str] = field(default_factory=list)


def unpack(
    paths: Sequence[Path], root: Path, data: Sequence[str] = (), exclude: Sequence[str] = ()
) -> tuple[dict[str, Unpacked], list[Path]]:
    """Fill `root` from `paths`: its components, and the files and folders that decided them.

    Files of a folder become links to it. `data` and `exclude` are patterns below the prefix.
    """

    def is_wanted(name: str) -> bool:
        known = selection.is_library(name) or selection.is_license(name) or name == _VERSION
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
        components = _describe(runtime, chosen, _tree_version(found))
        _write(chosen, moved, components, root)
    finally:
        remove_tree(scratch)
    return components, _consulted([*paths, *expanded], chosen)


def _choose(
    runtime: Runtime, found: Sequence[Found], data: Sequence[str]
) -> tuple[dict[str, Choice], dict[str, str]]:
    """The files by their new paths, and the new path for each old one."""
    files = [each for each in found if each.file]
    libraries = [each for each in files if selection.is_library(each.name)]
    chosen = selection.choose_libraries(runtime, libraries)
    # CMake's files name a library by any of its links.
    homes = {_family(choice.found.name): path for path, choice in chosen.items()}
    moved = {each.name: homes[key] for each in found if (key := _family(each.name)) in homes}
    for each in files:
        if each.name not in moved and (place := selection.place_data(each.name, data)):
            path, component, role = place
            if _UNUSABLE.search(path):
                cause = "has a name that Bazel cannot take"
                raise GpuSandboxError(each.origin, cause, "Leave it out with `exclude`.")
            chosen.setdefault(path, Choice(each, component, role))
            moved[each.name] = path
    return chosen, moved


def _family(name: str) -> tuple[str, str]:
    return posixpath.dirname(name), stem(name) if selection.is_library(name) else name


def _add_licenses(chosen: dict[str, Choice], found: Sequence[Found]) -> None:
    """A package's licence goes with each component that has files of it; a tree's, by name."""
    users: dict[Path, set[str]] = {}
    for choice in chosen.values():
        users.setdefault(choice.found.source, set()).add(choice.component)
    for each in found:
        if not each.file or not selection.is_license(each.name) or _UNUSABLE.search(each.name):
            continue
        components = sorted(users.get(each.source, ()))
        owner = posixpath.basename(posixpath.dirname(each.name))
        if not each.package:
            components = [c for c in components if c in owner.lower()][-1:] or components[:1]
        for component in components:
            name = posixpath.join("licenses", component, owner, posixpath.basename(each.name))
            chosen.setdefault(name, Choice(each, component, "license"))


def _add_bin_folder(chosen: dict[str, Choice], scratch: Path) -> None:
    """HIP's CMake package refuses a prefix with no `bin`, and Bazel keeps no empty folder."""
    configs = [choice for path, choice in chosen.items() if path.endswith("/hip-config.cmake")]
    if configs:
        scratch.mkdir(parents=True, exist_ok=True)
        (file := scratch / "README").write_text("CMake's find_package(hip) needs this folder.\n")
        found = dataclasses.replace(configs[0].found, file=file, sha256=sha256_of(file))
        chosen.setdefault("bin/README", dataclasses.replace(configs[0], found=found))


def _tree_version(found: Sequence[Found]) -> str:
    texts = (each.file.read_bytes()[:99] for each in found if each.file and each.name == _VERSION)
    match = re.search(rb"\d[\w.+~-]*", next(texts, b""))
    return match[0].decode() if match else "unknown"


def _describe(runtime: Runtime, chosen: Mapping[str, Choice], version: str) -> dict[str, Unpacked]:
    components: dict[str, Unpacked] = {}
    for path, choice in chosen.items():
        package = choice.found.package
        own = package.version if package and package.version != "unknown" else version
        entry = components.setdefault(choice.component, Unpacked(own))
        entry.roles[path] = choice.role
        if package and package not in entry.packages:
            entry.packages.append(package)
        if choice.found.sha256:
            entry.sha256[path] = choice.found.sha256
        if choice.role == "runtime" and (edits := selection.edits_for(runtime, path, choice)):
            entry.elf_edits[path] = edits
    # A mixture of packages has no version of its own, so it goes by the runtime's.
    for name in components.keys() & {"development", selection.SYSTEM}:
        components[name].version = components["hip"].version if "hip" in components else version
    return components


def _write(
    chosen: Mapping[str, Choice],
    moved: Mapping[str, str],
    components: Mapping[str, Unpacked],
    root: Path,
) -> None:
    files = {path: choice.found.file for path, choice in chosen.items() if choice.found.file}
    texts = relocate.plan(files, relocate.Tree(files, moved))
    for path, file in files.items():
        choice, target = chosen[path], root / path
        target.parent.mkdir(parents=True, exist_ok=True)
        if path in texts:
            target.write_bytes(texts[path])
            components[choice.component].sha256.pop(path, None)
            components[choice.component].relocated.append(path)
        elif choice.found.sha256:
            os.link(file, target)
        else:
            target.symlink_to(file.absolute())


def _consulted(paths: Sequence[Path], chosen: Mapping[str, Choice]) -> list[Path]:
    """A link follows a change to its file, but not what was concluded from a file or a listing."""
    consulted = set(paths)
    for path, choice in chosen.items():
        file, source = choice.found.file, choice.found.source
        if file and not choice.found.sha256:
            consulted.update(folder for folder in file.parents if folder.is_relative_to(source))
            if _is_studied(path, file):
                consulted.add(file)
    return sorted(consulted)


def _is_studied(path: str, file: Path) -> bool:
    return path.endswith((".cmake", ".pc")) or selection.is_host_binary(file)
