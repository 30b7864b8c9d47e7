"""Proves a sandbox on an NVIDIA GPU, beside JAX, PyTorch and CuPy as pip installs them.

    python scripts/gpu_check.py SANDBOX

Run it with a Python that has the three with NVIDIA's wheels, numba-cuda and transformers. SANDBOX
is from `assemble --program` for that environment. The script needs a C++ compiler, `unshare`,
`ncu`, `compute-sanitizer`, the toolkit's stub of the driver, and room for two copies of the
sandbox. It exits with 1 if a claim fails.

After `gpu-sandbox sync`, name the environment's own sandbox: the jobs then run under plain Python.
"""

import argparse
import importlib.util
import json
import os
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tools"))

from gpu_sandbox.launch.core import LOADER  # noqa: E402
from gpu_sandbox.spec.components import load_runtime  # noqa: E402

JOBS_FOLDER = ROOT / "scripts/gpu_jobs"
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
CACHES = "CUDA_CACHE_PATH", "CUPY_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"
SLOWEST_RATIO = 1.03


@dataclass(frozen=True)
class Setup:
    """A way to start a job. A foreign library is one of CUDA's from outside the folders `own`."""

    title: str
    own: Sequence[Path]
    prefix: Sequence[str | Path] = ()
    arguments: Sequence[Path] = ()
    variables: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Outcome:
    """`report` is what the job printed at its end, and empty if it failed."""

    report: dict[str, Any]
    output: str
    libraries: list[Path]
    foreign: list[Path]
    decoy_tool_runs: int
    private_copies: list[str]  # Renamed by a wheel's maker. The seal lets them pass.

    def is_sealed(self) -> bool:
        is_quiet = "gpu-sandbox:" not in self.output
        return bool(self.libraries) and is_quiet and not (self.foreign or self.decoy_tool_runs)

    def __str__(self) -> str:
        counts = {"tool runs": self.decoy_tool_runs, "private": len(self.private_copies)}
        more = "".join(f", {count} {what}" for what, count in counts.items() if count)
        return f"{len(self.foreign)} of {len(self.libraries)}{more}" if self.report else "fails"


def run_job(setup: Setup, job: str) -> Outcome:
    """Run a job with empty caches. Its output goes to standard error."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        note, log = Path(scratch, "decoy_tool_runs"), Path(scratch, "log")
        note.touch()
        env = {**os.environ, **dict.fromkeys(CACHES, scratch), "DECOY_NOTE": str(note)}
        env |= {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "TORCHINDUCTOR_COMPILE_THREADS": "2"}
        command = [*setup.prefix, sys.executable, "-m", "scripts.gpu_jobs", job, *setup.arguments]
        with log.open("w") as stream:
            status = subprocess.call(
                ["timeout", "150", *command],
                cwd=ROOT,
                env={**env, "OMP_NUM_THREADS": "2", **setup.variables},
                stdout=stream,
                stderr=stream,
                start_new_session=True,
            )
        before, _, rest = log.read_text(errors="replace").partition("\nREPORT ")
        tool_runs = len(note.read_text())
    line, _, after = rest.partition("\n")
    report = json.loads(line) if line and not status else {}
    mapped, is_cuda = report.get("mapped", ()), load_runtime("cuda").is_sealed
    cuda = [*map(Path, filter(is_cuda, mapped))]
    renamed = (re.fullmatch(r"(.*)[-.][0-9a-f]{6,}\.so[.0-9]*", path) for path in mapped)
    private = [match[0] for match in renamed if match and is_cuda(f"{match[1]}.so")]
    foreign = [path for path in cuda if not any(map(path.is_relative_to, setup.own))]
    outcome = Outcome(report, before + after, cuda, foreign, tool_runs, private)
    heading = f"== {job}, {setup.title}: {outcome} {' '.join(map(str, foreign))}"
    print(f"{heading}\n{outcome.output[-3000:]}", file=sys.stderr, flush=True)
    return outcome


def package_folders(*names: str) -> list[Path]:
    specs = filter(None, map(importlib.util.find_spec, names))
    return [Path(at).resolve() for spec in specs for at in spec.submodule_search_locations or ()]


def hiding(wheels: Sequence[Path]) -> list[str]:
    """A command prefix: a mount namespace with empty folders over the wheels and any toolkit."""
    toolkits = [*Path("/usr/local").glob("cuda*"), *Path("/opt").glob("cuda*")]
    folders = sorted({str(path.resolve()) for path in (*wheels, *toolkits) if path.is_dir()})
    script = "".join(f"mount -t tmpfs none {shlex.quote(folder)} && " for folder in folders)
    user = ["--map-root-user"] if os.getuid() else []
    return ["unshare", *user, "--mount", "sh", "-c", script + 'exec "$@"', "sh"]


def make_decoy(sandbox: Path, decoy: Path) -> dict[str, str]:
    """A second, working CUDA first on every search path. Its tools leave a note when run."""
    shutil.copytree(sandbox, decoy, ignore=shutil.ignore_patterns("libzmlx*", "libpjrt*", "bin"))
    for library in (decoy / "lib").glob("*.so*"):
        library.chmod(0o644)
        os.truncate(library, library.stat().st_size + 1)  # An exact copy would count as the same.
    (decoy / "bin").mkdir()
    for tool in (sandbox / "bin").iterdir():
        script = f'#!/bin/sh\necho >> "$DECOY_NOTE"\nexec {shlex.quote(str(tool))} "$@"\n'
        (decoy / "bin" / tool.name).write_text(script)
        (decoy / "bin" / tool.name).chmod(0o755)
    first = {"PATH": decoy / "bin", "LD_LIBRARY_PATH": decoy / "lib"}
    paths = {name: f"{path}:{os.environ.get(name, '')}".rstrip(":") for name, path in first.items()}
    return {**paths, "CUDA_HOME": str(decoy), "CUDA_PATH": str(decoy)}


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


def check_speed(job: str, pip: Setup, ours: Setup, rounds: int) -> bool:
    """Print the medians of alternating runs: from the start to the first step's end, and a step."""

    def seconds(setup: Setup) -> tuple[float, float]:
        start = time.monotonic()
        # XLA's tuning is most of its start-up, and picks other kernels from run to run.
        untuned = replace(setup, variables={"XLA_FLAGS": "--xla_gpu_autotune_level=0"})
        times = run_job(untuned, job).report["result"]
        return times["first"] - start, times["step"]

    laps = [(*seconds(pip), *seconds(ours)) for _ in range(rounds)]
    medians = [statistics.median(column) for column in zip(*laps, strict=True)]
    ratios = [medians[2] / medians[0], medians[3] / medians[1]]
    start = f"start-up {medians[0]:.2f} s and {medians[2]:.2f} s, ratio {ratios[0]:.3f}"
    step = f"step {medians[1] * 1e3:.3f} ms and {medians[3] * 1e3:.3f} ms, ratio {ratios[1]:.3f}"
    print(f"{job}: {start}; {step}", flush=True)
    return bool(max(ratios) <= SLOWEST_RATIO)


def check_c_program(sandbox: Path, program: Path) -> bool:
    include, lib = ROOT / "runtimes/common/include", sandbox / "lib"
    flags = [f"-I{include}", str(sandbox / LOADER), f"-Wl,-z,lazy,-rpath,{lib}"]
    subprocess.check_call(["cc", "-o", program, JOBS_FOLDER / "weak_symbols.c", *flags])
    print("From C, with an empty environment: ", end="", flush=True)
    return subprocess.call([program], env={}) == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sandbox", type=Path)
    parser.add_argument("--rounds", type=int, default=7, help="timed runs of each kind; 0 for none")
    parser.add_argument("--only-speed", action="store_true", help="run nothing but the timed jobs")
    parser.add_argument("--stub", type=Path, default="/usr/local/cuda/lib64/stubs/libcuda.so")
    options = parser.parse_args()
    subprocess.check_call(
        ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    )
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        sandbox, wheels = (
            Path(scratch).resolve() / "moved sandbox",
            package_folders("nvidia", "jax_plugins"),
        )
        shutil.copytree(options.sandbox, sandbox)
        launcher, held = sandbox / "bin/gpu-sandbox-run", []
        decoys, hidden = make_decoy(sandbox, Path(scratch, "decoy")), hiding(wheels)
        pip = Setup("pip, decoys", wheels, variables=decoys)
        stub = stub_first(options.stub, decoys, Path(scratch, "stub"))
        os.environ["FFI_LIBRARY"] = f"{scratch}/libffi_cublas.so"
        build_extension(sandbox, wheels, Path(os.environ["FFI_LIBRARY"]))
        if options.sandbox.resolve().parent == Path(sys.prefix).resolve():
            synced = Setup("synced, decoys", [*wheels, options.sandbox.resolve()], variables=decoys)
            setups = [synced, replace(synced, title="synced, stub", variables=stub)]
            return 0 if check_jobs(pool, [], setups) else 1
        process = Setup("launcher, decoys", [sandbox], [launcher, "--"], (), decoys)
        plugin = replace(process, title="plugin seal", prefix=[launcher, "--seal", "plugin", "--"])
        ours = [
            process,
            Setup("launcher, hidden", [sandbox], [*hidden, *process.prefix]),
            replace(process, title="launcher, stub", variables=stub),
            Setup("`activate`, decoys", [sandbox], (), [sandbox], decoys),
            Setup("`activate`, hidden", [sandbox], hidden, [sandbox]),
            Setup("`activate`, stub", [sandbox], (), [sandbox], stub),
        ]
        if not options.only_speed:
            held += [check_jobs(pool, [pip], ours), check_cases(pool, process, plugin)]
            held.append(check_c_program(sandbox, Path(scratch, "weak_symbols")))
        for job in ("torch_jobs.timed", "jax_jobs.timed") if options.rounds else ():
            held.append(check_speed(job, pip, process, options.rounds))
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
