"""Runs the frameworks' jobs in each way of sealing, beside pip's own layout."""

import os
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from gpu_sandbox.launch.core import LAUNCHER, LOADER
from scripts.gpu_check.running import (
    GPU_SANDBOX,
    JOBS_FOLDER,
    ROOT,
    Outcome,
    Setup,
    hiding,
    make_decoy,
    package_folders,
    run_job,
)

STUB = Path("/usr/local/cuda/lib64/stubs/libcuda.so")
JOBS = {
    "jax_jobs.all_ten": "JAX: ten jobs",
    "mixed_jobs.jax_first": "JAX, then PyTorch, with DLPack",
    "mixed_jobs.torch_first": "PyTorch, then JAX, with DLPack",
    "torch_jobs.compiled": "`torch.compile`",
    "torch_jobs.training": "PyTorch: training with workers, NCCL and the profiler",
    "torch_jobs.libraries": "PyTorch: cuDNN attention, SVD, FFT",
    "torch_jobs.transformer": "a small GPT-2 of transformers",
    "triton_jobs.kernel": "a Triton kernel",
    "cupy_jobs.kernel_and_libraries": "CuPy: a raw kernel and four libraries",
    "numba_jobs.kernel": "a Numba kernel",
    "jax_jobs.extension": "a JAX FFI call that links to cuBLAS",
}


def build_extension(sandbox: Path, wheels: Sequence[Path], out: Path) -> None:
    """Build the JAX extension as for pip: its DT_RPATH names NVIDIA's wheels."""
    [cublas], [jaxlib] = (sandbox / "lib").glob("libcublas.so.*"), package_folders("jaxlib")
    rpath = ":".join(str(path.parent) for at in wheels for path in at.glob(f"*/lib/{cublas.name}"))
    flags = ["-std=c++17", "-w", "-shared", "-fPIC", f"-Wl,--disable-new-dtags,-rpath,{rpath}"]
    source = JOBS_FOLDER / "ffi_cublas.cc"
    subprocess.check_call(["c++", *flags, f"-I{jaxlib}/include", "-o", out, source, cublas])


def stub_first(stub: Path, decoys: Mapping[str, str], folder: Path) -> dict[str, str]:
    """The `decoys`, behind a folder in which the toolkit's stub has the driver's name."""
    folder.mkdir()
    shutil.copy(stub, folder / "libcuda.so.1")
    return {**decoys, "LD_LIBRARY_PATH": f"{folder}:{decoys['LD_LIBRARY_PATH']}"}


def check_jobs(pool: Executor, peers: Sequence[Setup], ours: Sequence[Setup]) -> bool:
    """Print the foreign libraries of each job in each set-up."""
    setups = [*peers, *ours]
    rows = {job: [pool.submit(run_job, setup, job) for setup in setups] for job in JOBS}
    print("| job |", " | ".join(setup.title for setup in setups), "|")
    print("|---" * (len(setups) + 1) + "|")
    for job, row in rows.items():
        print(f"| {JOBS[job]} |", " | ".join(str(each.result()) for each in row), "|", flush=True)
    return all(each.result().is_sealed() for row in rows.values() for each in row[len(peers) :])


def check_cases(pool: Executor, process: Setup, plugin: Setup) -> bool:
    """Print whether each single claim holds."""

    def under(*tool: str) -> Setup:
        return replace(process, title=tool[0], prefix=[*process.prefix, *tool])

    def says(words: str) -> Callable[[Outcome], bool]:
        return lambda it: bool(it.report) and it.output.count(words) == 1

    def gives_cpu(value: str) -> tuple[Setup, str, Callable[[Outcome], bool]]:
        setup = replace(plugin, variables={"CUDA_VISIBLE_DEVICES": value})
        return setup, "jax_jobs.platform", lambda it: it.report.get("result") == "cpu"

    ncu = under(
        "ncu", "--clock-control=none", "--launch-count=1", "--metrics=gpu__time_duration.sum"
    )
    sanitizer, kernel = under("compute-sanitizer"), "cupy_jobs.raw_kernel"
    sealed = Outcome.is_sealed
    cases = {
        "The plugin seal runs the ten JAX jobs sealed": (plugin, "jax_jobs.all_ten", sealed),
        "The plugin seal runs the FFI call sealed": (plugin, "jax_jobs.extension", sealed),
        'CUDA_VISIBLE_DEVICES="" gives the CPU': gives_cpu(""),
        "CUDA_VISIBLE_DEVICES=99 gives the CPU": gives_cpu("99"),
        "ncu times a kernel": (ncu, kernel, says("gpu__time_duration.sum")),
        "compute-sanitizer checks a kernel": (sanitizer, kernel, says("ERROR SUMMARY: 0 errors")),
    }
    held = list(pool.map(lambda case: case[2](run_job(*case[:2])), cases.values()))
    for claim, holds in zip(cases, held, strict=True):
        print(f"{claim}: {'yes' if holds else 'NO'}", flush=True)
    return all(held)


def check_c_program(sandbox: Path, program: Path) -> bool:
    include, lib = ROOT / "runtimes/common/include", sandbox / "lib"
    flags = [f"-I{include}", str(sandbox / LOADER), f"-Wl,-z,lazy,-rpath,{lib}"]
    subprocess.check_call(["cc", "-o", program, JOBS_FOLDER / "weak_symbols.c", *flags])
    done = subprocess.run([program], env={}, stdout=subprocess.PIPE, text=True)
    print("From C, with an empty environment:", done.stdout.strip())
    return done.returncode == 0


def synced_copy(environment: Path, sandbox: Path) -> Path:
    """The Python of a new environment that has links to this one's packages, after `sync`."""
    subprocess.check_call([sys.executable, "-m", "venv", "--without-pip", environment])
    [site] = environment.glob("lib/*/site-packages")
    for each in Path(sysconfig.get_path("purelib")).iterdir():
        (site / each.name).symlink_to(each)
    subprocess.check_call([*GPU_SANDBOX, "sync", environment, "--from", sandbox], stdout=sys.stderr)
    return environment / "bin/python"


def check(built: Path, scratch: Path) -> bool:
    sandbox, wheels = scratch / "moved sandbox", package_folders("nvidia", "jax_plugins")
    shutil.copytree(built / "all", sandbox)
    launcher = sandbox / LAUNCHER
    decoys, hidden = make_decoy(sandbox, scratch / "decoy"), hiding(wheels)
    stub = stub_first(STUB, decoys, scratch / "stub")
    os.environ["FFI_LIBRARY"] = f"{scratch}/libffi_cublas.so"
    build_extension(sandbox, wheels, Path(os.environ["FFI_LIBRARY"]))
    pip = Setup("pip, decoys", wheels, variables=decoys)
    process = Setup("launcher, decoys", [sandbox], [launcher, "--"], (), decoys)
    plugin = replace(process, title="plugin seal", prefix=[launcher, "--seal", "plugin", "--"])
    python = synced_copy(scratch / "synced", sandbox)
    ours = [
        process,
        Setup("launcher, hidden", [sandbox], [*hidden, *process.prefix]),
        replace(process, title="launcher, stub", variables=stub),
        Setup("`activate`, stub", [sandbox], (), [sandbox], stub),
        Setup("`activate`, hidden", [sandbox], hidden, [sandbox]),
        Setup("synced, stub", [*wheels, scratch / "synced"], (), (), stub, python),
    ]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        held = [check_jobs(pool, [pip], ours), check_cases(pool, process, plugin)]
        held.append(check_c_program(sandbox, scratch / "weak_symbols"))
    return all(held)
