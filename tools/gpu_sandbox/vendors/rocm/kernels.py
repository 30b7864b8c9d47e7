"""The plan for a tree's GPU code: which files go, and which are written anew, for some GPUs."""

import functools
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.vendors.rocm import bundle, code_object, compression, tensile, tensile_index
from gpu_sandbox.vendors.rocm.code_object import CodeFile
from gpu_sandbox.vendors.rocm.targets import Target, names

Writer = Callable[[IO[bytes]], object]
# MIOpen finds its databases by name: the processor, then the number of compute units.
_MIOPEN_DATABASE = re.compile(r"(?:^|/)miopen/db/(gfx1\d{2}[0-9a-f]|gfx[6-9]\d[0-9a-f])[^/]*$")


@dataclass
class Plan:
    """Changes to a tree, by path. Every other file stays as it is."""

    available: set[Target] = field(default_factory=set)
    dropped: set[str] = field(default_factory=set)
    rewritten: dict[str, Writer] = field(default_factory=dict)
    compressed: set[str] = field(default_factory=set)  # Those of `rewritten` that were plain.
    notes: list[str] = field(default_factory=list)


def plan(
    files: Mapping[str, Path],
    gpus: Sequence[Target],
    subject: str,
    *,
    compress: bool = False,
    also_compress: Collection[str] = (),
) -> Plan:
    """Plan to keep only the code for `gpus`, or all if there are none. Errors name `subject`.

    The paths in `also_compress` are compressed even where `compress` is false.
    """
    code = {
        path: found for path, source in files.items() if (found := code_object.identify(source))
    }
    result = Plan(available={target for each in code.values() for target in each.targets})
    _require_kernels(gpus, result.available, subject)
    if compress:
        result.notes += compression.require_support(files, subject)
    for path, each in code.items():
        if (wanted := compress or path in also_compress) or gpus:
            _plan_code(path, each, gpus, wanted, result)
    if gpus:
        _plan_data(files, code, gpus, result)
    return result


def _plan_data(
    files: Mapping[str, Path], code: Mapping[str, CodeFile], gpus: Sequence[Target], result: Plan
) -> None:
    processors = sorted({gpu.processor for gpu in gpus})
    for library in tensile.find(files):
        _plan_tensile(library, processors, result)
        _drop_library_without_kernels(library, code, gpus, result)
    for path in files:
        if (match := _MIOPEN_DATABASE.search(path)) and match[1] not in processors:
            result.dropped.add(path)
    if unread := [p for p in files if "Tensile" in p and p.endswith(tensile.UNREAD_SUFFIXES)]:
        result.notes.append(f"{unread[0]}: indexes in this encoding are kept whole")


def _gpus_without_code(gpus: Sequence[Target], built: set[Target]) -> str:
    return ", ".join(names(gpu for gpu in gpus if not any(each.runs_on(gpu) for each in built)))


def _require_kernels(gpus: Sequence[Target], available: set[Target], subject: str) -> None:
    if lacking := _gpus_without_code(gpus, available):
        raise GpuSandboxError(
            subject,
            f"has no kernels for {lacking}",
            f"Choose from {', '.join(names(available))}."
            if available
            else "It has no code objects at all: check that it is the right folder.",
        )


def _plan_code(
    path: str, code: CodeFile, gpus: Sequence[Target], compress: bool, result: Plan
) -> None:
    def is_wanted(target: Target | None) -> bool:
        return target is None or not gpus or any(target.runs_on(gpu) for gpu in gpus)

    if code.bundle and code.bundle.has_more:
        result.notes.append(f"{path}: kept whole, since more data follows its first bundle")
        return
    if not code.bundle and not code.targets:
        result.notes.append(f"{path}: kept, since it does not say which GPU it is for")
        return
    kept = (
        [entry for entry in code.bundle.entries if is_wanted(entry.target)] if code.bundle else []
    )
    is_pruned = not all(map(is_wanted, code.targets))
    if is_pruned and not any(entry.size for entry in kept):
        result.dropped.add(path)
        return
    if compress and not (code.bundle and code.bundle.compression):
        if compression.applies_to(code):
            result.compressed.add(path)
        else:
            result.notes.append(f"{path}: not compressed, since HIP might not load it as a bundle")
    if code.bundle and (is_pruned or path in result.compressed):
        result.rewritten[path] = functools.partial(
            bundle.write, code.bundle, kept, compress=path in result.compressed
        )
    elif path in result.compressed:
        objects = {str(code.targets[0]): code.path}
        result.rewritten[path] = functools.partial(bundle.create, objects, compress=True)


def _plan_tensile(library: tensile.Library, processors: Sequence[str], result: Plan) -> None:
    users = library.users(processors)
    # A part that no root leads to is not understood, so it is left alone.
    for name in library.walk(None):
        path = library.path_of(name)
        if name not in users:
            result.dropped.add(path)
        elif index := library.branching.get(name):  # Any other part is wanted whole.
            if cuts := tensile_index.cuts_for(index, users[name]):
                result.rewritten[path] = functools.partial(tensile_index.write, index.path, cuts)
            if kinds := ", ".join(sorted(index.reach(users[name]).unknown_kinds)):
                result.notes.append(f"{path}: all solutions are kept, for its unknown {kinds} node")


def _drop_library_without_kernels(
    library: tensile.Library, code: Mapping[str, CodeFile], gpus: Sequence[Target], result: Plan
) -> None:
    """One library of several may lack a GPU, as hipBLASLt does gfx1030, and the rest still work."""
    here = [each for path, each in code.items() if path.rpartition("/")[0] == library.folder]
    built = {target for each in here for target in each.targets}
    if lacking := _gpus_without_code(gpus, built):
        result.notes.append(f"{library.folder or '.'}: has no kernels for {lacking}")
        if not any(each.runs_on(gpu) for each in built for gpu in gpus):
            paths = {library.path_of(name) for name in library.sources}
            result.dropped |= paths
            result.compressed -= paths
            for path in paths:
                result.rewritten.pop(path, None)
