"""Joins what was made of each logic file into a folder that rocBLAS opens.

It has one index for all GPUs, as Debian's has. rocBLAS reads one index in a process, so only that
layout serves two kinds of GPU at once. It loads every file that matches `*<gpu>*co`.
"""

import pickle
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgpack

from gpu_sandbox.base.errors import GpuSandboxError, warn
from gpu_sandbox.vendors.rocm import folder, tensile_check
from gpu_sandbox.vendors.rocm.generator import kernels, running
from gpu_sandbox.vendors.rocm.generator.kernels import Summary

_CODE_NAMES = {kernels.ASSEMBLED: "TensileLibrary_{}.co", kernels.COMPILED: "Kernels_{}.hsaco"}


@dataclass(frozen=True)
class Part:
    """The `folder` that `kernels.generate` made of the file `logic` for `gpu`."""

    logic: Path
    gpu: str
    folder: Path
    is_own: bool  # The user's, and not one of rocBLAS's.


def join(
    python: Path,
    parts: Sequence[Part],
    gpus: Sequence[str],
    data_types: Mapping[str, Sequence[int]],
    output: Path,
    subject: str,
) -> None:
    """Fill `output`. `data_types` has Tensile's numbers for each wanted type; empty is all."""
    tensile = running.load(python)
    summaries = {part: pickle.loads((part.folder / kernels.SUMMARY).read_bytes()) for part in parts}
    used = _choose(summaries, gpus, data_types, subject)
    _check_names(used)
    for path, reasons in {p.logic: each.objections for p, each in used.items() if p.is_own}.items():
        for reason in reasons:
            warn(f"note: {path}: Tensile builds a solution that its tuning would reject: {reason}")
    # A fallback file has a part for each GPU, and each has the same solutions.
    (_, whole), *others = {part.logic: each.library for part, each in used.items()}.items()
    for path, library in others:
        cause = "cannot share an index with an earlier logic file for the same problems"
        with running.blaming(path, cause, "Leave one of them out of `logic`."):
            whole.merge(library)
    with open(output / "TensileLibrary.dat", "wb") as stream:
        msgpack.pack(tensile.Utils.state(whole), stream)
    for part, name in zip(used, _file_names([*used]), strict=True):
        for made, pattern in _CODE_NAMES.items():
            if (part.folder / made).exists():
                shutil.copyfile(part.folder / made, output / pattern.format(name))
    for name, cause in tensile_check.problems(folder.scan(output).files):
        raise GpuSandboxError(subject, f"{name}: {cause}", "Check the logic files and Tensile.")


def _choose(
    summaries: Mapping[Part, Summary],
    gpus: Sequence[str],
    data_types: Mapping[str, Sequence[int]],
    subject: str,
) -> dict[Part, Summary]:
    """Only now is it known what the user's own files are for."""
    numbers = {number for each in data_types.values() for number in each}
    used = {
        part: each
        for part, each in summaries.items()
        if each.library and (not numbers or each.data_type in numbers)
    }
    used_files = {part.logic for part in used}
    built_files = {part.logic for part, each in summaries.items() if each.library}
    unused = {
        part.logic: "a type that is not in `data_types`" if part.logic in built_files else each.gpu
        for part, each in summaries.items()
        if part.logic not in used_files
    }
    for path, purpose in unused.items():
        warn(f"note: {subject} leaves out {path}, which is for {purpose}")
    for gpu in gpus:
        found = {each.data_type for part, each in used.items() if part.gpu == gpu}
        lacking = [name for name, each in data_types.items() if found.isdisjoint(each)]
        if lacking or not found:
            cause = f"has no logic file for {' and '.join(lacking)}{' on ' * bool(lacking)}{gpu}"
            remedy = "Add one to `logic`, or name fewer `gpu_targets` or `data_types`."
            raise GpuSandboxError(subject, cause, remedy)
    return used


def _check_names(summaries: Mapping[Part, Summary]) -> None:
    """rocBLAS takes a kernel from any file that has its name, and a name omits derived values."""
    first: dict[tuple[str, str], tuple[str, Path]] = {}
    for part, summary in summaries.items():
        for name, digest in summary.digests.items():
            known, other = first.setdefault((part.gpu, name), (digest, part.logic))
            if known != digest:
                cause = f"needs another kernel named {name} than {other} does"
                raise GpuSandboxError(part.logic, cause, "Leave one of them out of `logic`.")


def _file_names(parts: Sequence[Part]) -> list[str]:
    names: list[str] = []
    for part in parts:
        # rocBLAS would try to load the file for any GPU that its name mentions.
        stem = re.sub(r"gfx|\W", "_", part.logic.stem, flags=re.ASCII)[:150]
        numbered = (f"{stem}{f'_{n}' * (n > 1)}_{part.gpu}" for n in range(1, len(parts) + 1))
        names.append(next(name for name in numbered if name not in names))
    return names
