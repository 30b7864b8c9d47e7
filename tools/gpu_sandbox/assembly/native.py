"""Compiles our own C without Bazel, from the same sources and flags."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from gpu_sandbox.base import atomic
from gpu_sandbox.base.claim import scratch_directory
from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.resources import load_data, runtimes_dir
from gpu_sandbox.spec.components import Runtime
from gpu_sandbox.spec.policy import own_paths, shipped_policies_source

_GET_A_COMPILER = "Install gcc or clang with glibc's headers, or name a C compiler in CC."


def find_compiler() -> list[str]:
    """The command in `$CC`, else the first of cc, gcc and clang on `PATH`."""
    if named := os.environ.get("CC", "").strip():
        try:
            words = [named] if shutil.which(named) else shlex.split(named)
        except ValueError:
            words = [named]
        if not shutil.which(words[0]):
            raise GpuSandboxError(f"CC={named}", "is not a program", _GET_A_COMPILER)
        return words
    for name in ("cc", "gcc", "clang"):
        if shutil.which(name):
            return [name]
    raise GpuSandboxError("cc", "there is no C compiler on PATH", _GET_A_COMPILER)


def compile_shared(
    compiler: Sequence[str], sources: Sequence[Path], flags: Sequence[str], out: Path
) -> None:
    """Compile and link `sources` into a stripped shared library that runs on an old glibc.

    Its soname is the name of `out`. `flags` come last, so they can override any default.
    """
    old_glibc = ["-include", str(runtimes_dir() / "common/old_glibc.h")]
    _link(compiler, sources, [*_library_flags(out), *old_glibc, *flags], out)


def _data() -> dict[str, Any]:
    return load_data("common/native.bzl")


def _library_flags(out: Path) -> list[str]:
    return ["-shared", f"-Wl,-soname,{out.name}", *_data()["LIBRARY_LINKOPTS"]]


def _link(
    compiler: Sequence[str], sources: Sequence[Path], flags: Sequence[str], out: Path
) -> None:
    with scratch_directory() as scratch:
        built = scratch / "built"
        command = [
            *compiler,
            *("-fPIC", "-O2", "-fno-lto", "-ffunction-sections", "-o", str(built)),
            *_data()["LINKOPTS"],
            *map(str, sources),
            *flags,
        ]
        environ = {**os.environ, "LC_ALL": "C", "TMPDIR": str(scratch)}
        try:
            done = subprocess.run(
                command, capture_output=True, text=True, errors="replace", env=environ
            )
        except OSError as error:
            cause = f"cannot be run ({error.strerror})"
            raise GpuSandboxError(compiler[0], cause, _GET_A_COMPILER) from error
        if "No space left on device" in done.stderr or "Disk quota exceeded" in done.stderr:
            remedy = "Free some space there, or name another folder in TMPDIR."
            raise GpuSandboxError(scratch.parent, "has no space left for the compiler", remedy)
        if done.returncode or not built.exists():
            output = "\n".join(done.stderr.strip().splitlines()[-20:])
            cause = f"{shlex.join(compiler)} could not build it:\n{output}"
            raise GpuSandboxError(out.name, cause, _GET_A_COMPILER)
        with atomic.new_file(out, 0o555) as stream:
            stream.write(built.read_bytes())


def build_libdl_stub(compiler: Sequence[str], folder: Path) -> Path:
    """Build what a library that calls `dlopen` links to, to run on an old glibc."""
    source, out = runtimes_dir() / "common/link_stub/libdl.c", folder / "libdl.so.2"
    versions = ["-Xlinker", f"--version-script={source.with_suffix('.lds')}"]
    _link(compiler, [source], [*_library_flags(out), *versions], out)
    return out


def build_own_files(
    runtime: Runtime,
    compiler: Sequence[str],
    root: Path,
    flags: Sequence[str] = (),
    units: Sequence[str] = (),
) -> list[str]:
    """Compile `units` (by default all of `OWN_FILES`) into `root`, and return their paths there."""
    paths = {unit: path for unit, path in own_paths(runtime).items() if unit in units or not units}
    with scratch_directory() as scratch, ThreadPoolExecutor() as pool:
        libdl, policies = build_libdl_stub(compiler, scratch), scratch / "policies.c"
        policies.write_text(shipped_policies_source())

        def build(unit: str) -> None:
            file, out = _data()["OWN_FILES"][unit], root / paths[unit]
            sources = [runtimes_dir() / "common" / unit / "unit.c"]
            sources += [policies] if file.get("policies") else []
            options = [*_data()["COPTS"], *file.get("linkopts", ())]
            options += [f"-D{each}".format_map(vars(runtime)) for each in file.get("defines", ())]
            options += [str(libdl), *_library_flags(out)] if out.parent.name == "lib" else []
            out.parent.mkdir(parents=True, exist_ok=True)
            _link(compiler, sources, [*options, *flags], out)

        list(pool.map(build, paths))
    return list(paths.values())
