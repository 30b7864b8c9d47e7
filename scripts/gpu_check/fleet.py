"""Launches small libraries, and compares with what `verify` predicts."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gpu_sandbox.launch.core import LAUNCHER
from scripts.gpu_check.running import GPU_SANDBOX

SOURCE = """
__global__ void answer(int *out) { *out = 42; }
extern "C" int launch() {
  int *device, host = 0;
  if (int error = cudaMalloc(&device, sizeof host)) return error;
  answer<<<1, 1>>>(device);
  if (int error = cudaGetLastError()) return error;
  if (int error = cudaMemcpy(&host, device, sizeof host, cudaMemcpyDeviceToHost)) return error;
  return host == 42 ? 0 : -1;
}
"""
LAUNCH = "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).launch())"
# CUDA's errors for "no kernel image for this GPU" and "PTX too new for this driver".
NO_CODE_TO_RUN = 209, 222
COMPRESS = "-Xfatbin=-compress-all --compress-mode="
# A name, to its images and more flags. Those that start with `newer` are built with `newer_nvcc`.
CASES = {
    "older_cubin": "sm_80",
    "nearest_older_cubin": "sm_89",
    "equal_cubin": "sm_90",
    "later_cubin": "sm_100",
    "specific": "sm_90a",
    "later_specific": "sm_100a",
    "later_family": "sm_100f",
    "older_ptx": "compute_80",
    "equal_ptx": "compute_90",
    "specific_ptx": "compute_90a",
    "later_ptx": "compute_100",
    "later_family_ptx": "compute_100f",
    "older_cubin_and_ptx": "sm_80 compute_80",
    "many": "sm_75 sm_86 sm_90 sm_120 compute_120",
    "uncompressed": "sm_90 --compress-mode=none",
    **{mode: f"sm_90 {COMPRESS}{mode}" for mode in ("default", "speed", "balance", "size")},
    **{f"{mode}_ptx": f"compute_80 {COMPRESS}{mode}" for mode in ("speed", "size")},
    "newer_cubin": "sm_90",
    "newer_ptx": "compute_80",
    "newer_cubin_and_ptx": "sm_90 compute_90",
    "newer_size": f"sm_90 {COMPRESS}size",
    "newer_joined": "sm_80 sm_90 --concat -Xfatbin=-compress-all",
}


def output(*command: str | Path, **variables: str) -> str:
    """What a command prints, whatever its exit code."""
    env = os.environ | variables
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, env=env, timeout=300).stdout


def build(folder: Path, nvcc: Path, newer_nvcc: Path) -> None:
    """nvcc links each, and so adds a unit with no kernels for its default GPU."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "answer.cu").write_text(SOURCE)
    for name, words in CASES.items():
        flags = [
            word if word[0] == "-" else f"-gencode=arch=compute_{word.split('_')[1]},code={word}"
            for word in words.split()
        ]
        compiler = newer_nvcc if name.startswith("newer") else nvcc
        for step in (
            ["-c", "-Xcompiler=-fPIC", *flags, "answer.cu"],
            ["--shared", "answer.o", "-o", f"{name}.so"],
        ):
            subprocess.run([compiler, *step], cwd=folder, check=True)


def check(built: Path, scratch: Path) -> bool:
    """A library runs natively if it still does with the driver's compiler turned off."""
    query = "nvidia-smi", "--id=0", "--query-gpu=name,driver_version", "--format=csv,noheader"
    (gpu, driver), sandbox = output(*query).strip().split(", "), built / "cupy"

    def is_as_predicted(name: str) -> bool:
        library = built / f"fleet/{name}.so"
        fleet = "--program", library, "--gpus", gpu, "--driver", driver
        report = json.loads(output(*GPU_SANDBOX, "verify", sandbox, "--json", *fleet))
        launch = sandbox / LAUNCHER, "--", sys.executable, "-c", LAUNCH, library
        as_is, without_compiler = (
            int(output(*launch, CUDA_CACHE_DISABLE="1", CUDA_DISABLE_PTX_JIT=off)) for off in "01"
        )
        seen = "fails" if as_is else "compiled" if without_compiler else "native"
        predicted = report["gpus"][0]["outcome"]
        print(
            f"| {name} | {CASES[name]} | {predicted} | {seen}{f' (error {as_is})' * bool(as_is)} |"
        )
        return bool(seen == predicted) and as_is in (0, *NO_CODE_TO_RUN)

    print("| library | built with | predicted | seen |\n|---|---|---|---|")
    with ThreadPoolExecutor() as pool:
        right = sum(pool.map(is_as_predicted, CASES))
    print(f"\n{right} of {len(CASES)} are as predicted.")
    return right == len(CASES)
