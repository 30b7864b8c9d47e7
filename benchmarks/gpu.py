"""Times jobs on a GPU under the launcher, beside pip's wheels.

PYTHONPATH=tools python -m benchmarks.gpu FOLDER [JOB ...]

FOLDER is as for `scripts.gpu_check`, and so is the Python. A `training_jobs` job gets a sandbox
that is trimmed to it.
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from gpu_sandbox.launch.core import LAUNCHER
from scripts.gpu_check import build
from scripts.gpu_check.running import GPU_SANDBOX, Setup, hiding, package_folders, run_job
from scripts.gpu_check.trimming import alone_in

TRAINING = "dense", "transformer", "resnet50", "generation"
JOBS = ["jax_jobs.timed", "torch_jobs.timed", *(f"training_jobs.torch_{n}" for n in TRAINING)]
# XLA's tuning is most of its start-up, and picks other kernels from run to run.
UNTUNED = {"XLA_FLAGS": "--xla_gpu_autotune_level=0"}


def _contenders(job: str, built: Path, scratch: Path) -> tuple[Setup, Setup]:
    pip = Setup("pip", package_folders("nvidia", "jax_plugins"))
    if not job.startswith("training_jobs."):
        build.build(built, {"all"})
        return pip, Setup("launcher", [built / "all"], [built / "all" / LAUNCHER, "--"])
    build.build(built, {"torch"})
    full, trace, small = built / "torch", scratch / "trace", scratch / "trimmed"
    run_job(alone_in(full, "--trace", trace), job)
    subprocess.check_output([*GPU_SANDBOX, "trim", full, "--trace", trace, "--out", small])
    return replace(pip, prefix=hiding([])), alone_in(small)


def _seconds(setup: Setup, job: str) -> tuple[float, float]:
    """From the start to the first step's end, and a later step."""
    start = time.monotonic()
    report = run_job(replace(setup, variables=UNTUNED), job).report
    if not report:
        raise SystemExit(f"{job} failed with {setup.title}. Its output is above.")
    return report["result"]["first"] - start, report["result"]["step"]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("jobs", nargs="*", default=JOBS, help=f"default: {' '.join(JOBS)}")
    parser.add_argument("--rounds", type=int, default=5, help="alternating runs of each")
    options = parser.parse_args()
    print("| job | pip's start-up | ours | ratio | pip's step | ours | ratio |")
    print("|---" * 7 + "|")
    for job in options.jobs:
        with tempfile.TemporaryDirectory() as scratch:
            pip, ours = _contenders(job, options.folder.resolve(), Path(scratch).resolve())
            laps = [(*_seconds(pip, job), *_seconds(ours, job)) for _ in range(options.rounds)]
        pip_start, pip_step, start, step = map(statistics.median, zip(*laps, strict=True))
        starts = f"{pip_start:.2f} s | {start:.2f} s | {start / pip_start:.3f}"
        steps = f"{pip_step * 1e3:.3f} ms | {step * 1e3:.3f} ms | {step / pip_step:.3f}"
        print(f"| {job} | {starts} | {steps} |", flush=True)


if __name__ == "__main__":
    main()
