"""Runs CUDA C++ on an NVIDIA GPU, and counts the libraries that come from another CUDA.

    PYTHONPATH=tools python -m scripts.cuda_cpp BAZEL_BIN... SANDBOX

Each BAZEL_BIN is where examples/cuda_cpp or examples/cuda_rules was built. SANDBOX has the plugin
and cuBLAS. If it also has cuda_compiler, nccl_ep and headers, its own nvcc is tried too; that needs
PyTorch, g++, ninja and `unshare`. Run it with a Python that has JAX. It exits with 1 unless every
program is right and sealed.
"""

import argparse
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gpu_sandbox.spec.components import load_runtime
from scripts.gpu_check import ROOT, hiding, make_decoy, package_folders

HERE = Path(__file__).resolve().parent
LAUNCHER = "bin/gpu-sandbox-run"
Command = Sequence[str | Path]


def check(title: str, command: Command, variables: Mapping[str, str], own: Sequence[Path]) -> bool:
    """Run a program with empty caches, and print its row. Its output goes to standard error."""
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        (scratch / "note").touch()
        env = {**os.environ, **variables, "DECOY_NOTE": str(scratch / "note")}
        env |= {"NCCL_EP_JIT_CACHE_DIR": folder, "TORCH_EXTENSIONS_DIR": folder}
        env |= {"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": str(scratch / "loaded")}
        done = subprocess.run(
            ["timeout", "150", *command], cwd=scratch, env=env, capture_output=True, text=True
        )
        log = "".join(path.read_text() for path in scratch.glob("loaded.*"))
        tool_runs = len((scratch / "note").read_text())
    owners = {p: load_runtime("cuda").owner(p) for p in re.findall(r"calling init: (.+)", log)}
    cuda = {os.path.abspath(p) for p, owner in owners.items() if owner}
    cuda -= {
        os.path.abspath(p) for p, owner in owners.items() if owner and owner.shared_with_process
    }
    foreign = [path for path in cuda if not any(Path(path).is_relative_to(at) for at in own)]
    print(f"== {title}", *foreign, done.stdout, done.stderr[-3000:], sep="\n", file=sys.stderr)
    result = re.search(r"\d+ of \d+ values wrong", done.stdout)
    said = result[0] if result else f"exit code {done.returncode}"
    print(f"| {title} | {said} | {len(foreign)} of {len(cuda)} | {tool_runs} |", flush=True)
    return bool(result and cuda) and not (done.returncode or foreign or tool_runs)


def examples(built: Path, sandbox: Path) -> dict[str, Command]:
    """The commands of those examples that are in `built`."""
    ffi: Command = [sys.executable, ROOT / "examples/cuda_cpp/jax_ffi/main.py"]
    found: dict[str, Command] = {
        name: [built / name / name, *([sandbox] if name == "pjrt" else [])]
        for name in ("matmul", "device_link", "pjrt", "objects", "shared", "driver_api")
        if (built / name / name).exists()
    }
    if (library := built / "jax_ffi/libscale_op.so").exists():
        found["jax_ffi"] = [sandbox / LAUNCHER, "--", *ffi, library]
    if not found:
        sys.exit(f"{built}: has none of the examples' programs. Build them first.")
    return found


def with_own_nvcc(sandbox: Path) -> dict[str, Command]:
    """The commands that compile with the sandbox's nvcc, while every other CUDA is hidden."""
    # pip's jax_plugins must stay: it has JAX's own CUDA kernels.
    hidden: Command = [*hiding(package_folders("nvidia")), sandbox / LAUNCHER, "--"]
    nvcc = [str(sandbox / "bin/nvcc"), "-arch=sm_90", str(HERE / "nccl_ep.cu"), "--cudart=shared"]
    libraries = ["-lnccl", "-lnccl_ep", "-Xlinker=--allow-shlib-undefined"]
    ep = shlex.join([*nvcc, *libraries, "-o", "ep"]) + " && ./ep"
    return {
        "PyTorch's inline extension": [*hidden, sys.executable, HERE / "torch_extension.py"],
        "NCCL EP, one rank": [*hidden, "sh", "-c", ep],
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("bazel_bin", type=Path, nargs="+")
    parser.add_argument("sandbox", type=Path)
    options = parser.parse_args()
    sandbox = options.sandbox.resolve()
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        shared = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
        decoys = shared | make_decoy(sandbox, Path(scratch, "decoy"))
        print("| program | result | foreign libraries | runs of foreign tools |\n|---|---|---|---|")
        rows = [
            pool.submit(check, f"`{name}` of {built}", command, decoys, [built.resolve(), sandbox])
            for built in options.bazel_bin
            for name, command in examples(built.resolve(), sandbox).items()
        ]
        if (sandbox / "bin/nvcc").exists():
            for name, command in with_own_nvcc(sandbox).items():
                rows.append(pool.submit(check, name, command, shared, [sandbox]))
        return 0 if all(row.result() for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
