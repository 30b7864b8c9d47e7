"""Builds the sandboxes and programs that the checks run. It needs no GPU."""

import functools
import os
import shutil
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

from gpu_sandbox.base.claim import remove_tree
from gpu_sandbox.spec.components import load_runtime
from scripts.gpu_check import cuda_cpp, fleet
from scripts.gpu_check.running import GPU_SANDBOX, ROOT

_CUDA = "--@rules_gpu_sandbox//runtimes/cuda"
_COMPILER_FLAGS = {"nvcc": [], "clang": ["--repo_env=CC=clang-22", f"{_CUDA}:compiler=clang"]}
_DEFAULT = {name for name, each in load_runtime("cuda").components.items() if each.default}
# The default lock has the wheels that PyTorch 2.11 pins.
_TORCH = _DEFAULT - {"libpjrt_cuda", "cuda_nvcc"} | {"libcufile", "libcurand", "libcusparse_lt"}
_CUPY = {"cuda_nvrtc", "libcufft", "libcurand", "libcusolver"}
_NO_PLUGIN = "--without=libpjrt_cuda"


def _assemble(components: set[str], *flags: str) -> Callable[[Path], object]:
    chosen = "--components=" + ",".join(sorted(components))
    return lambda out: subprocess.check_call([*GPU_SANDBOX, "assemble", chosen, *flags, "-o", out])


def _bazel(module: Path, flags: Sequence[str], outputs: dict[str, Path]) -> None:
    """Build targets, and copy each one's file and runfiles into its folder."""
    bazel = functools.partial(subprocess.check_output, cwd=module, text=True)
    flags = [f"{_CUDA}:capabilities=9.0", *flags]
    try:
        bazel([ROOT / "bazelw", "build", *flags, *outputs])
        files = [
            bazel([ROOT / "bazelw", "cquery", "--output=files", *flags, each]) for each in outputs
        ]
    finally:
        bazel([ROOT / "bazelw", "shutdown"])
    for listed, folder in zip(files, outputs.values(), strict=True):
        file = module / listed.split()[0]
        folder.mkdir(parents=True)
        shutil.copy(file, folder)
        if (runfiles := Path(f"{file}.runfiles")).exists():
            shutil.copytree(runfiles, folder / runfiles.name)


def _examples(compiler: str, out: Path) -> None:
    for example, names in cuda_cpp.EXAMPLES.items():
        outputs = {f"//{n}:{'scale_op' if n == 'jax_ffi' else n}": out / n for n in names}
        _bazel(ROOT / "examples" / example, _COMPILER_FLAGS[compiler], outputs)


def _fleet(out: Path) -> None:
    newer = out / "newer"
    out.mkdir()
    _assemble({"cuda_compiler"}, _NO_PLUGIN, "--cuda=13.5", "--headers")(newer)
    fleet.build(out, out.with_name("all") / "bin/nvcc", newer / "bin/nvcc")
    remove_tree(newer)


FOLDERS: dict[str, Callable[[Path], object]] = {
    "all": _assemble(_DEFAULT | _TORCH | {"cuda_compiler"}, "--headers"),
    "jax": _assemble(_DEFAULT),
    "torch": _assemble(_TORCH, _NO_PLUGIN),
    "cupy": _assemble(_CUPY, _NO_PLUGIN, "--headers"),
    "nccl_ep": _assemble({"nccl_ep"}, _NO_PLUGIN, "--headers"),
    "nvcc": functools.partial(_examples, "nvcc"),
    "clang": functools.partial(_examples, "clang"),
    "gpu_test": lambda out: _bazel(ROOT, [], {"//scripts/gpu_jobs:wrapped_test": out}),
    "fleet": _fleet,
}


def build(built: Path, names: set[str]) -> None:
    """Make each of the folders `names` that `built` lacks."""
    built.mkdir(parents=True, exist_ok=True)
    for name in (name for name in FOLDERS if name in names and not (built / name).exists()):
        partial = built / f"{name}.partial"
        remove_tree(partial)
        FOLDERS[name](partial)
        os.rename(partial, built / name)
