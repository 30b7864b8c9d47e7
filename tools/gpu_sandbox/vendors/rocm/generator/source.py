"""Lays out Tensile, PyYAML and rocBLAS's logic files, and says what they offer."""

import ast
import compileall
import py_compile
import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.packages import archive, deb, deb_patches

_MARKER = "Tensile/TensileCreateLibrary.py"
_GENERATOR = (
    r"(Tensile/(?:(?!Tests/|Configs/).+\.py|Source/[^/]+\.h"
    r"|(?:CustomKernels|ReplacementKernels[^/]*)/.+))"
)
_LOGIC = r"library/src/blas3/Tensile/Logic/asm_full/(.+\.yaml)"
# Only PyYAML's Python is taken, so it suits whichever interpreter runs the actions.
_YAML = r"usr/lib/python3/dist-packages/(yaml/[^/]+\.py)"

Place = Callable[[str], Path | None]


@dataclass(frozen=True)
class Catalogue:
    """What Bazel must know to declare the actions."""

    gpus: list[str]
    # Each logic file, to its GPU (or `fallback`) and to Tensile's number for its inputs' type.
    logic: dict[str, tuple[str, int]]


def install(
    locked: Sequence[Path], root: Path, tensile: Path | None = None, logic: Path | None = None
) -> Catalogue:
    """Fill `root` from the files of the lock, or with the user's own `tensile` or `logic`."""

    def file(suffix: str) -> Path:
        return next(path for path in locked if path.name.endswith(suffix))

    for member in deb.members(file(".deb")):
        if target := _place(_YAML, root / "python")(member.name):
            archive.extract(member, target, 0o644)
    places: list[Place] = []
    if tensile:
        _extract_own_tensile(tensile, root / "python")
    else:
        _extract(file(".orig-tensile.tar.xz"), _place("[^/]+/" + _GENERATOR, root / "python"))
        places.append(_place("tensile/" + _GENERATOR, root / "python"))
    if logic:
        _extract(logic, _place(r"(.+\.yaml)", root / "logic"))
    else:
        _extract(file(".orig.tar.xz"), _place("[^/]+/" + _LOGIC, root / "logic"))
        places.append(_place(_LOGIC, root / "logic"))
    deb_patches.apply(
        file(".debian.tar.xz"), lambda name: next(filter(None, (p(name) for p in places)), None)
    )
    # Actions cannot write bytecode. Checked by hash, it is the same in every checkout.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        mode = py_compile.PycInvalidationMode.UNCHECKED_HASH
        compileall.compile_dir(root / "python", quiet=2, invalidation_mode=mode)
    return Catalogue(_gpus(root / "python", tensile or root), _logic(root / "logic", logic or root))


def _place(pattern: str, folder: Path) -> Place:
    return lambda name: folder / match[1] if (match := re.fullmatch(pattern, name)) else None


def _extract(source: Path, place: Place) -> None:
    for member in archive.members(source):
        if member.link is None and (target := place(member.name)):
            archive.extract(member, target, 0o644)


def _extract_own_tensile(source: Path, folder: Path) -> None:
    markers = [each.name for each in archive.members(source) if each.name.endswith(_MARKER)]
    if not markers:
        remedy = (
            "Name the top of Tensile's source, or an archive of it, in rocm.tensile(path = ...)."
        )
        raise GpuSandboxError(source, f"has no {_MARKER}", remedy)
    prefix = min(markers, key=len).removesuffix(_MARKER)
    _extract(source, _place(re.escape(prefix) + _GENERATOR, folder))


def _gpus(python: Path, subject: Path) -> list[str]:
    text = (python / "Tensile/Common.py").read_text(errors="replace")
    match = re.search(r'^globalParameters\["SupportedISA"\] *= *(\[[\d\s(),]+\])', text, re.M)
    if not match:
        cause = "has no list SupportedISA in Tensile/Common.py"
        raise GpuSandboxError(subject, cause, "Use a Tensile that has one, such as 4.36.")
    return [f"gfx{major}{minor}{step:x}" for major, minor, step in ast.literal_eval(match[1])]


def _logic(folder: Path, subject: Path) -> dict[str, tuple[str, int]]:
    """Parsing them all would take half an hour. Both facts come before the first solution."""
    found = {}
    for file in sorted(folder.rglob("*.yaml")):
        name, text = file.relative_to(folder).as_posix(), file.read_bytes()
        gpu = re.search(
            rb"^(?:- +|[^#\n]*Architecture(?:Name)?: *)['\"]?(gfx[0-9a-f]+|fallback)\b", text, re.M
        )
        data_type = re.search(rb"^[^#\n]*?\bDataType: *(\d+)", text, re.M)
        if not gpu or not data_type:
            cause = f"is no logic file: it names no {'DataType' if gpu else 'GPU'}"
            raise GpuSandboxError(subject / name, cause, "Repair it, or move it away.")
        found[name] = gpu[1].decode(), int(data_type[1])
    if not found:
        remedy = "Name a folder such as rocBLAS's Logic/asm_full in rocm.tensile(logic = ...)."
        raise GpuSandboxError(subject, "has no .yaml file", remedy)
    return found
