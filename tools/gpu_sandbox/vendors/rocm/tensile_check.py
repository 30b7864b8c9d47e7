"""Proof that a Tensile library can launch every solution that its index can pick."""

import posixpath
from collections.abc import Iterator, Mapping, Sized
from pathlib import Path

from gpu_sandbox.vendors.rocm import code_object, tensile
from gpu_sandbox.vendors.rocm.code_object import CodeFile
from gpu_sandbox.vendors.rocm.targets import Target, names
from gpu_sandbox.vendors.rocm.tensile_index import Branch, Index, holds

Problem = tuple[str, str]  # A path in the tree, and what is wrong there.


def problems(files: Mapping[str, Path]) -> Iterator[Problem]:
    """What is missing from the Tensile libraries among `files`."""
    checked = set()
    for library in tensile.find(files):
        checked.add(library.folder)
        code = {
            posixpath.basename(path): found
            for path, source in files.items()
            if posixpath.dirname(path) == library.folder and (found := code_object.identify(source))
        }
        found_here: list[Problem] = []
        for processor, modes in _gpus(library, code).items():
            found_here += _check_gpu(library, code, processor, modes)
        # A fault in a shared index would otherwise be reported once for each GPU.
        yield from dict.fromkeys(found_here)
    checked |= {posixpath.dirname(p) for p in files if p.endswith(tensile.UNREAD_SUFFIXES)}
    for folder in sorted({posixpath.dirname(p) for p in files if _is_tensile_code(p)} - checked):
        yield folder, "has Tensile's code objects but no index"


def _is_tensile_code(path: str) -> bool:
    name = posixpath.basename(path)
    return name.startswith("TensileLibrary") and name.endswith((".co", ".hsaco"))


def _gpus(library: tensile.Library, code: Mapping[str, CodeFile]) -> dict[str, list[Target]]:
    """The GPUs that the library claims to serve, each in the modes that it has code for."""
    shipped = {target for each in code.values() for target in each.targets}
    processors = {
        t.processor for name in filter(_is_tensile_code, code) for t in code[name].targets
    }
    for name, gpu in library.roots.items():
        if gpu:
            processors.add(gpu)
        else:
            processors |= library.branching[name].processors() | {t.processor for t in shipped}
    return {
        processor: sorted(
            {t for t in shipped if t.processor == processor and t != Target(processor)}, key=str
        )
        or [Target(processor)]
        for processor in sorted(processors)
        if not processor.endswith("generic") or processor in library.roots.values()
    }


def _check_gpu(
    library: tensile.Library, code: Mapping[str, CodeFile], processor: str, modes: list[Target]
) -> Iterator[Problem]:
    reached = library.walk(processor)
    if not reached:
        yield library.folder, f"has code objects for {processor} but no index for it"
    usable = {
        name: each
        for name, each in code.items()
        if any(target.runs_on(Target(processor)) for target in each.targets)
    }
    for name in reached:
        path, index = library.path_of(name), library.index(name)
        if index is None:
            yield path, f"is missing, and the index leads {processor} to it"
            continue
        # A part's kernels are loaded by its prefix alone; a root's are all loaded at the start.
        prefix = "" if name in library.roots else name.removesuffix(tensile.SUFFIX)
        loaded = [each for file, each in usable.items() if _has_prefix(file, prefix, processor)]
        for cause in _check_index(index, index.reach([processor]), loaded, modes):
            yield path, cause


def _has_prefix(file: str, prefix: str, processor: str) -> bool:
    stem = file.rpartition(".")[0].removesuffix("-xnack+").removesuffix("-xnack-")
    return not prefix or stem in (prefix, f"{prefix}_{processor}")


def _check_index(
    index: Index, reached: Branch, loaded: list[CodeFile], modes: list[Target]
) -> Iterator[str]:
    solutions = {solution.number: solution for solution in index.solutions.items}
    if absent := sorted(reached.solutions - solutions.keys()):
        yield f"refers to solution {absent[0]}{and_more(absent)}, which it does not hold"
    # What a node of an unknown kind refers to cannot be told, so then every solution counts.
    numbers = solutions.keys() if reached.unknown_kinds else reached.solutions & solutions.keys()
    needed = [
        solutions[number]
        for number in sorted(numbers)
        if holds(solutions[number].hardware, modes[0].processor) is not False
    ]
    defined = [pair for each in loaded for pair in code_object.kernels(each)] if needed else []
    failing: dict[str, list[Target]] = {}
    for mode in modes:
        kernels = set().union(*(each for target, each in defined if target.runs_on(mode)))
        if lacking := [each for each in needed if each.kernel not in kernels]:
            first = lacking[0]
            what = f"solution {first.number}{and_more(lacking)}: {first.kernel}"
            failing.setdefault(what, []).append(mode)
    for what, gpus in failing.items():
        yield f"no code object for {', '.join(names(gpus))} has the kernel of {what}"


def and_more(items: Sized) -> str:
    """What follows the first of `items` in a message."""
    return f" (and {len(items) - 1} more)" if len(items) > 1 else ""
