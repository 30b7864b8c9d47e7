"""Compiles the shim and the loader without Bazel, from the same sources and flags."""

import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gpu_sandbox.assembly import native_config
from gpu_sandbox.base import atomic
from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.resources import load_data, runtimes_dir
from gpu_sandbox.spec.components import LOADER, Runtime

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
    _link(compiler, sources, ["-include", str(runtimes_dir() / "common/old_glibc.h"), *flags], out)


def _link(
    compiler: Sequence[str], sources: Sequence[Path], flags: Sequence[str], out: Path
) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        built = Path(scratch, "library.so")
        command = [
            *compiler,
            *("-shared", "-fPIC", "-O2", "-fno-lto", "-ffunction-sections"),
            *("-o", str(built), f"-Wl,-soname,{out.name}"),
            *load_data("common/native.bzl")["SHARED_LINKOPTS"],
            *map(str, sources),
            *flags,
        ]
        try:
            done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        except OSError as error:
            cause = f"cannot be run ({error.strerror})"
            raise GpuSandboxError(compiler[0], cause, _GET_A_COMPILER) from error
        if done.returncode or not built.exists():
            output = "\n".join(done.stderr.strip().splitlines()[-20:])
            cause = f"{shlex.join(compiler)} could not build it:\n{output}"
            raise GpuSandboxError(out.name, cause, _GET_A_COMPILER)
        with atomic.new_file(out, 0o555) as stream:
            stream.write(built.read_bytes())


def build_libdl_stub(compiler: Sequence[str], folder: Path) -> Path:
    """Build what a library that calls `dlopen` links to, to run on an old glibc."""
    source, out = runtimes_dir() / "common/link_stub/libdl.c", folder / "libdl.so.2"
    _link(compiler, [source], ["-Xlinker", f"--version-script={source.with_suffix('.lds')}"], out)
    return out


def _build(
    compiler: Sequence[str], unit: str, config: str, flags: Sequence[str], out: Path
) -> None:
    data, common = load_data("common/native.bzl"), runtimes_dir() / "common"
    with tempfile.TemporaryDirectory() as scratch:
        generated = Path(scratch, "config.c")
        generated.write_text(config)
        libdl = build_libdl_stub(compiler, Path(scratch))
        includes = [f"-I{common / 'shim'}", f"-I{common / 'include'}"]
        compile_shared(
            compiler,
            [common / unit, generated, libdl],
            [*data["COPTS"], *includes, *flags],
            out,
        )


def build_shim(
    runtime: Runtime, compiler: Sequence[str], out: Path, flags: Sequence[str] = ()
) -> None:
    """Build the shim of `runtime` as the file `out`."""
    data = load_data("common/native.bzl")
    flags = [f"-Wl,-soname,{runtime.shim}", *data["SHIM_LINKOPTS"], *flags]
    _build(compiler, "shim/unit.c", native_config.shim_source(runtime), flags, out)


def build_loader(compiler: Sequence[str], out: Path, flags: Sequence[str] = ()) -> None:
    """Build the loader as the file `out`."""
    flags = [f"-Wl,-soname,{LOADER}", *flags]
    _build(compiler, "loader/unit.c", native_config.loader_source(), flags, out)


def build_own_files(runtime: Runtime, compiler: Sequence[str], root: Path) -> list[str]:
    """Compile what every sandbox gets from us into `root`, and return the paths there."""
    shim, loader = f"lib/{runtime.shim}", f"lib/{LOADER}"
    (root / "lib").mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor() as pool:
        built = pool.submit(build_loader, compiler, root / loader)
        build_shim(runtime, compiler, root / shim)
        built.result()
    return [loader, shim]
