"""Traces and trims training runs on an NVIDIA GPU, and compares their results before and after.

    python -m scripts.trim_check DEFAULT_SANDBOX TORCH_SANDBOX

Run it with a Python that has JAX, PyTorch and gpu-sandbox. It exits with 1 if a claim fails.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from scripts.gpu_check import Outcome, Setup, run_job
from scripts.gpu_jobs.common import check

LARGEST_SHARE = 0.4  # Of the default sandbox, for the dense JAX step.


def run_in(sandbox: Path, job: str, *flags: str | Path) -> Outcome:
    return run_job(
        Setup(sandbox.name, [sandbox], [sandbox / "bin/gpu-sandbox-run", *flags, "--"]), job
    )


def trace_and_trim(full: Path, name: str, scratch: Path) -> float:
    """Print a job's row, and return the share of `full` that it keeps. Raises if results differ."""
    job, trace, small = f"training_jobs.{name}", scratch / f"{name}.trace", scratch / name
    before = run_in(full, job, "--trace", trace)
    trim = [sys.executable, "-m", "gpu_sandbox", "trim", "--json"]
    report = json.loads(subprocess.check_output([*trim, full, "--trace", trace, "--out", small]))
    kept = [path for path in report["kept"] if path.startswith(("lib/", "bin/"))]
    print(f"{name} keeps", *kept, file=sys.stderr)
    after = run_in(small, job)
    assert before.is_sealed() and after.is_sealed(), f"{name}: {before} before, {after} after"
    results = before.report["result"], after.report["result"]
    check(name, *results)
    share = float(report["bytes_after"] / report["bytes_before"])
    sizes = " | ".join(f"{report[key] / 1e6:,.0f} MB" for key in ("bytes_before", "bytes_after"))
    print(f"| {name} | {sizes} | {share:.1%} | {np.abs(np.subtract(*results)).max():.1g} |")
    return share


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("default", type=Path, help="the default sandbox")
    parser.add_argument("torch", type=Path, help="a sandbox for PyTorch, with the process seal")
    options = parser.parse_args()
    default, torch = options.default.resolve(), options.torch.resolve()
    jobs = {"jax_dense": default, "jax_convolution": default, "torch_dense": torch}
    print("| job | full | trimmed | share | largest difference |\n|---|---|---|---|---|")
    # One at a time: a trace also records what other processes open in the same sandbox.
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder).resolve()
        shares = {name: trace_and_trim(full, name, scratch) for name, full in jobs.items()}
        untraced = run_in(scratch / "jax_dense", "jax_jobs.libraries")
    is_told = not untraced.report and "was trimmed" in untraced.output
    print("An untraced job fails, and is told why:", "yes" if is_told else "NO")
    return 0 if is_told and shares["jax_dense"] <= LARGEST_SHARE else 1


if __name__ == "__main__":
    sys.exit(main())
