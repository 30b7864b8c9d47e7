"""Traces and trims jobs on an NVIDIA GPU, and compares their results and speed before and after.

    python -m scripts.trim_check JAX_SANDBOX TORCH_SANDBOX CUPY_SANDBOX

Run it with a Python that has the three with NVIDIA's wheels, torchvision, transformers and
gpu-sandbox. It exits with 1 if a claim fails.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from scripts.gpu_check import Setup, check_speed, hiding, package_folders, run_job

# The most of its full sandbox that each job may keep.
SHARES = {
    "torch_dense": 0.26,
    "torch_transformer": 0.43,
    "torch_resnet50": 0.43,
    "torch_generation": 0.43,
    "torch_compiled": 1,
    "jax_dense": 0.4,
    "jax_convolution": 1,
    "cupy_solver": 1,
}
TIMED = "torch_dense", "torch_transformer", "torch_resnet50", "torch_generation"
# XLA's tuning picks other kernels, which round otherwise, from run to run.
TOLERANCES = {"jax_dense": 1e-5, "jax_convolution": 1e-5}


def alone_in(sandbox: Path, *flags: str | Path) -> Setup:
    """NVIDIA's wheels and the host's CUDA are hidden."""
    hidden = hiding(package_folders("nvidia", "jax_plugins"))
    return Setup(sandbox.name, [sandbox], [*hidden, sandbox / "bin/gpu-sandbox-run", *flags, "--"])


def trace_and_trim(name: str, full: Path, small: Path) -> bool:
    """Print a job's row, and return whether it is small enough and has the same results."""
    job, trace = f"training_jobs.{name}", small.with_suffix(".trace")
    runs = [run_job(alone_in(full), job), run_job(alone_in(full, "--trace", trace), job)]
    trim = [sys.executable, "-m", "gpu_sandbox", "trim", "--json"]
    report = json.loads(subprocess.check_output([*trim, full, "--trace", trace, "--out", small]))
    runs.append(run_job(alone_in(small), job))
    if not all(each.is_sealed() for each in runs):
        print(f"| {name} | FAILED: {', '.join(map(str, runs))} |")
        return False
    first, *others = (each.report["result"]["values"] for each in runs)
    difference = np.abs(np.subtract(others, first)).max()
    share = report["bytes_after"] / report["bytes_before"]
    sizes = " | ".join(f"{report[key] / 1e6:,.0f} MB" for key in ("bytes_before", "bytes_after"))
    whole = (Path(path) for path in report["kept"] if path not in report["stand_ins"])
    large = " ".join(path.name for path in whole if (small / path).stat().st_size > 10e6)
    print(f"| {name} | {sizes} | {share:.1%} | {difference:.1g} | {large} |", flush=True)
    return bool(share <= SHARES[name] and difference <= TOLERANCES.get(name, 0))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for framework in ("jax", "torch", "cupy"):
        parser.add_argument(framework, type=Path, help="its full sandbox")
    parser.add_argument("--rounds", type=int, default=5, help="timed runs of each kind; 0 for none")
    options = parser.parse_args()
    print(
        "| job | full | trimmed | share | largest difference | large files |", "|---" * 6, sep="\n"
    )
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(len(SHARES)) as pool:
        small = {name: Path(folder).resolve() / name for name in SHARES}
        full = [vars(options)[name.partition("_")[0]].resolve() for name in SHARES]
        held = [*pool.map(trace_and_trim, SHARES, full, small.values())]
        untraced = run_job(alone_in(small["torch_dense"]), "torch_jobs.libraries")
        held.append(not untraced.report and "was trimmed to a stand-in" in untraced.output)
        print("An untraced job stops, and is told why:", "yes" if held[-1] else "NO", flush=True)
        pip = Setup("pip", package_folders("nvidia"), hiding([]))
        timed = [
            pool.submit(
                check_speed, f"training_jobs.{name}", pip, alone_in(small[name]), options.rounds
            )
            for name in (TIMED if options.rounds else ())
        ]
        held += [each.result() for each in timed]
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
