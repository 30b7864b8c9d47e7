"""Runs CUDA C++, and counts the libraries that come from another CUDA."""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gpu_sandbox.launch.core import LAUNCHER
from gpu_sandbox.spec.components import load_runtime
from scripts.gpu_check.running import (
    JOBS_FOLDER,
    ROOT,
    TIME_LIMIT,
    hiding,
    make_decoy,
    package_folders,
)

COMPILERS = "nvcc", "clang"
PJRT = "pjrt"
# Each example's packages. Each has a program of its own name, but for JAX's operation.
EXAMPLES = {
    "cuda_cpp": ("matmul", "device_link", PJRT, "jax_ffi"),
    "cuda_rules": ("objects", "shared", "driver_api"),
}
FFI_LIBRARY = "libscale_op.so"
_HEAD = "| program | result | foreign libraries | runs of foreign tools |\n|---|---|---|---|"
Command = Sequence[str | Path]


def run(title: str, command: Command, variables: Mapping[str, str], own: Path) -> bool:
    """Run a program with empty caches, and print its row. Its output goes to standard error."""
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        (scratch / "note").touch()
        env = {**os.environ, **variables, "DECOY_NOTE": str(scratch / "note")}
        env |= {"NCCL_EP_JIT_CACHE_DIR": folder, "TORCH_EXTENSIONS_DIR": folder}
        env |= {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
        env |= {"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": str(scratch / "loaded")}
        done = subprocess.run(
            [*TIME_LIMIT, *command], cwd=scratch, env=env, capture_output=True, text=True
        )
        log = "".join(path.read_text() for path in scratch.glob("loaded.*"))
        tool_runs = len((scratch / "note").read_text())
    owners = {p: load_runtime("cuda").owner(p) for p in re.findall(r"calling init: (.+)", log)}
    cuda = {os.path.abspath(p) for p, owner in owners.items() if owner}
    cuda -= {
        os.path.abspath(p) for p, owner in owners.items() if owner and owner.shared_with_process
    }
    foreign = [path for path in cuda if not Path(path).is_relative_to(own)]
    print(f"== {title}", *foreign, done.stdout, done.stderr[-3000:], sep="\n", file=sys.stderr)
    result = re.search(r"\d+ of \d+ values wrong", done.stdout)
    said = result[0] if result else f"exit code {done.returncode}"
    print(f"| {title} | {said} | {len(foreign)} of {len(cuda)} | {tool_runs} |", flush=True)
    return bool(result and cuda) and not (done.returncode or foreign or tool_runs)


def _example(folder: Path, sandbox: Path) -> Command:
    if folder.name == "jax_ffi":
        main = ROOT / "examples/cuda_cpp/jax_ffi/main.py"
        return [sandbox / LAUNCHER, "--", sys.executable, main, folder / FFI_LIBRARY]
    return [folder / folder.name]


def _alone_in(sandbox: Path) -> Command:
    """pip's jax_plugins must stay: it has JAX's own CUDA kernels."""
    return [*hiding(package_folders("nvidia")), sandbox / LAUNCHER, "--"]


def check(built: Path, scratch: Path) -> bool:
    sandbox = built / "all"
    decoys = make_decoy(sandbox, scratch / "decoy")
    among_decoys = {
        f"`{name}`, {compiler}": _example(built / compiler / name, sandbox)
        for compiler in COMPILERS
        for names in EXAMPLES.values()
        for name in names
        if name != PJRT
    }
    among_decoys["a `gpu_test`'s wrapper"] = [built / "gpu_test/wrapped_test"]
    extension: Command = [*_alone_in(sandbox), sys.executable, JOBS_FOLDER / "torch_extension.py"]
    print(_HEAD)
    with ThreadPoolExecutor() as pool:
        rows = [pool.submit(run, "PyTorch's inline extension", extension, {}, built)]
        rows += [pool.submit(run, *each, decoys, built) for each in among_decoys.items()]
    return all(row.result() for row in rows)


def check_pjrt(built: Path, scratch: Path) -> bool:
    """The plugin takes three quarters of the GPU's memory, so nothing may run beside this."""
    sandbox = built / "all"
    decoys = make_decoy(sandbox, scratch / "decoy")
    print(_HEAD)
    rows = [
        run(f"`{PJRT}`, {compiler}", [built / compiler / PJRT / PJRT, sandbox], decoys, built)
        for compiler in COMPILERS
    ]
    return all(rows)


def check_nccl_ep(built: Path, scratch: Path) -> bool:
    nvcc = ["nvcc", "-arch=sm_90", str(JOBS_FOLDER / "nccl_ep.cu"), "--cudart=shared", "-o", "ep"]
    script = shlex.join([*nvcc, "-lnccl", "-lnccl_ep", "-Xlinker=--allow-shlib-undefined"])
    print(_HEAD)
    command = [*_alone_in(built / "nccl_ep"), "sh", "-c", f"{script} && ./ep"]
    return run("NCCL EP, one rank", command, {}, built)
