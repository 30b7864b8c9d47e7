"""Traces and trims jobs, and compares their results before and after."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from scripts.gpu_check.running import (
    GPU_SANDBOX,
    Setup,
    hiding,
    package_folders,
    run_job,
)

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
# XLA's tuning picks other kernels, which round otherwise, from run to run.
TOLERANCES = {"jax_dense": 1e-3, "jax_convolution": 1e-3}


def alone_in(sandbox: Path, *flags: str | Path) -> Setup:
    """NVIDIA's wheels and the host's CUDA are hidden."""
    hidden = hiding(package_folders("nvidia", "jax_plugins"))
    return Setup(sandbox.name, [sandbox], [*hidden, sandbox / "bin/gpu-sandbox-run", *flags, "--"])


def trace_and_trim(name: str, full: Path, small: Path) -> bool:
    """Print a job's row, and return whether it is small enough and has the same results."""
    job, trace = f"training_jobs.{name}", small.with_suffix(".trace")
    runs = [run_job(alone_in(full), job), run_job(alone_in(full, "--trace", trace), job)]
    trim = [*GPU_SANDBOX, "trim", "--json"]
    report = json.loads(subprocess.check_output([*trim, full, "--trace", trace, "--out", small]))
    runs.append(run_job(alone_in(small), job))
    if not all(each.is_sealed() for each in runs):
        print(f"| {name} | FAILED: {', '.join(map(str, runs))} |")
        return False
    first, *others = (each.report["result"]["values"] for each in runs)
    difference = max(abs(a - b) for each in others for a, b in zip(first, each, strict=True))
    share = report["bytes_after"] / report["bytes_before"]
    sizes = " | ".join(f"{report[key] / 1e6:,.0f} MB" for key in ("bytes_before", "bytes_after"))
    whole = (Path(path) for path in report["kept"] if path not in report["stand_ins"])
    large = " ".join(path.name for path in whole if (small / path).stat().st_size > 10e6)
    print(f"| {name} | {sizes} | {share:.1%} | {difference:.1g} | {large} |", flush=True)
    return bool(share <= SHARES[name] and difference <= TOLERANCES.get(name, 0))


def check(built: Path, scratch: Path) -> bool:
    print(
        "| job | full | trimmed | share | largest difference | large files |",
        "|---" * 6 + "|",
        sep="\n",
    )
    small = {name: scratch / name for name in SHARES}
    full = [built / name.partition("_")[0] for name in SHARES]
    with ThreadPoolExecutor(len(SHARES)) as pool:
        held = [*pool.map(trace_and_trim, SHARES, full, small.values())]
        untraced = run_job(alone_in(small["torch_dense"]), "torch_jobs.libraries")
        held.append(not untraced.report and "was trimmed to a stand-in" in untraced.output)
        print("An untraced job stops, and is told why:", "yes" if held[-1] else "NO", flush=True)
    return all(held)
