"""Runs Tensile's code in this process, and Clang for it.

Tensile's own start-up looks for a ROCm and a GPU, and tries 500 instructions on the assembler. It
is left out, and the few settings that it would find are given instead.
"""

import contextlib
import importlib
import inspect
import io
import json
import os
import shlex
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from gpu_sandbox.base.errors import GpuSandboxError

_NO_GPU = (0, 0, 0)  # What Tensile writes kernels in HIP for.
_OWN_COPY = "Use the locked Tensile, or a copy of release 4.36 in rocm.tensile(path = ...)."


@dataclass(frozen=True)
class Compiler:
    """Clang, and the flags that point it at its own headers and device libraries."""

    clang: Path
    flags: Sequence[str]


class _NoHipVersion(NamedTuple):
    major: int = 0
    minor: int = 0
    patch: int = 0


def load(folder: Path) -> Any:
    """The package `Tensile` in `folder`, with the modules that make a library."""
    sys.path.insert(0, os.path.abspath(folder))
    warnings.simplefilter("ignore", SyntaxWarning)
    # Later releases import joblib to spread their work over processes, which Bazel does here.
    vars(sys.modules.setdefault("joblib", ModuleType("joblib"))).update(Parallel=None, delayed=None)
    with blaming(folder / "Tensile", "cannot be imported", _OWN_COPY):
        importlib.import_module("Tensile.TensileCreateLibrary")
    return sys.modules["Tensile"]


@contextlib.contextmanager
def blaming(subject: Path, cause: str, remedy: str) -> Iterator[io.StringIO]:
    """Restate however Tensile fails: it raises what it happens to, or prints and exits.

    Yields what it prints.
    """
    printed = io.StringIO()
    try:
        with contextlib.redirect_stdout(printed):
            yield printed
    except (GpuSandboxError, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        if isinstance(error, SystemExit):
            _, is_fatal, why = printed.getvalue().rpartition("Tensile::FATAL:")
            if not is_fatal:  # A signal's doing.
                raise
        elif isinstance(error, subprocess.CalledProcessError):
            lines = error.output.decode(errors="replace").splitlines()
            why = next((line for line in lines if "error" in line), " ".join(lines))
        elif isinstance(error, KeyError):
            why = f"{error} is missing or unknown"
        else:
            why = f"{type(error).__name__}: {error}"
        raise GpuSandboxError(
            subject, f"{cause} ({' '.join(why.split())[:600]})", remedy
        ) from error


def run_clang(command: Sequence[str | Path], scratch: Path, cwd: Path | None = None) -> None:
    """With no PATH, Clang takes no linker of the host's."""
    env = {"PATH": "", "TMPDIR": str(scratch.absolute())}
    subprocess.check_output(command, stderr=subprocess.STDOUT, cwd=cwd, env=env)


def use_assembler(tensile: Any, compiler: Compiler, scratch: Path) -> None:
    """Tensile takes one word for its assembler, so a script adds what Clang needs."""
    flags = [flag for flag in compiler.flags if flag == "-no-canonical-prefixes"]
    # Even to assemble, Clang would otherwise look for a ROCm in /opt.
    flags += [f"--rocm-path={scratch.absolute()}", "-Qunused-arguments"]
    script = scratch.absolute() / "assembler"
    command = shlex.join([str(compiler.clang.absolute()), *flags])
    script.write_bytes(os.fsencode(f'#!/bin/sh\nPATH= exec {command} "$@"\n'))
    script.chmod(0o755)
    tensile.Common.globalParameters.update(
        AssemblerPath=str(script), WorkingPath=str(script.parent), CodeFromFiles=False, PrintLevel=0
    )


def find_capabilities(folder: Path, compiler: Compiler, gpu: str, scratch: Path) -> str:
    """Which instructions the assembler knows for `gpu`, as JSON for `use_capabilities`."""
    tensile = load(folder)
    use_assembler(tensile, compiler, scratch)
    common, before = tensile.Common, Path.cwd()
    common.globalParameters["IgnoreAsmCapCache"] = True  # That cache is of another Clang.
    common.tryAssembler = _with_wmma_for_64_lanes(common.tryAssembler)
    os.chdir(scratch)  # Each trial writes an a.out.
    try:
        with blaming(folder / "Tensile", "cannot try the assembler", _OWN_COPY):
            isas = common.gfxArch(gpu), _NO_GPU
            # Later releases also take a version of HIP and that cache, only to compare with it.
            more = _NoHipVersion(), {isa: {"SupportedISA": False} for isa in isas}
            count = len(inspect.signature(common.GetAsmCaps).parameters) - 1
            found = [(isa, common.GetAsmCaps(isa, *more[:count])) for isa in isas]
    finally:
        os.chdir(before)
    if not found[0][1]["SupportedISA"]:
        remedy = "Check that it runs, and that it has ld.lld beside it."
        raise GpuSandboxError(compiler.clang, f"cannot assemble and link for {gpu}", remedy)
    return json.dumps(found)


def _with_wmma_for_64_lanes(attempt: Callable[..., bool]) -> Callable[..., bool]:
    """Tensile 4.36 tries WMMA on 64 lanes with the registers of 32, which Clang 19 refuses."""

    def corrected(isa: object, text: str, *options: object) -> bool:
        if text.startswith("v_wmma_f32"):
            text = text.replace("v[0:7]", "v[0:3]")
        return attempt(isa, text, *options)

    return corrected


def use_capabilities(tensile: Any, text: str) -> None:
    """Give Tensile what `find_capabilities` found."""
    found = {tuple(isa): capabilities for isa, capabilities in json.loads(text)}
    of_hardware = {isa: tensile.Common.GetArchCaps(isa) for isa in found}
    tensile.Common.globalParameters.update(AsmCaps=found, ArchCaps=of_hardware)
