"""Checks everything that needs an NVIDIA GPU. It exits with 1 if a claim fails.

    PYTHONPATH=tools python -m scripts.gpu_check FOLDER

It first builds in FOLDER what is not there yet. That takes 15 GB, and `scripts/setup`'s tools.
Remove the folder after a change. The checks need an H100 or H200 to themselves, driver 580, g++,
ninja, `unshare`, and a CUDA toolkit with `ncu` and `compute-sanitizer`. The Python must have
PyTorch 2.11 with NVIDIA's wheels, torchvision, transformers, JAX 0.11.2, CuPy, numba-cuda, and this
package's own requirements. Tables go to standard output, and the jobs' own output to standard
error. Times are not checked: `benchmarks.gpu` shows them.
"""

import argparse
import contextlib
import io
import os
import subprocess
import sys
import tempfile
import time
import traceback
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

from scripts.gpu_check import build, cuda_cpp, fleet, frameworks, trimming
from scripts.gpu_check.running import ROOT

# Each check, with the folders that it needs.
CHECKS = {
    "frameworks": (frameworks.check, {"all"}),
    "trimming": (trimming.check, {"jax", "torch", "cupy"}),
    "cuda_cpp": (cuda_cpp.check, {"all", "gpu_test", *cuda_cpp.COMPILERS}),
    "fleet": (fleet.check, {"all", "cupy", "fleet"}),
    "nccl_ep": (cuda_cpp.check_nccl_ep, {"nccl_ep"}),
    "pjrt": (cuda_cpp.check_pjrt, {"all", *cuda_cpp.COMPILERS}),
}
NEEDS_THE_GPU_ALONE = "pjrt"


def _run(name: str, built: Path) -> tuple[bool, str]:
    """Whether a check holds, and its report. An error in one does not stop the others."""
    start, report = time.monotonic(), io.StringIO()
    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(report):
        try:
            holds = CHECKS[name][0](built, Path(scratch).resolve())
        except Exception:
            traceback.print_exc(file=report)
            holds = False
    verdict = f"{'passed' if holds else 'FAILED'} in {time.monotonic() - start:.0f} s"
    return holds, f"\n## {name}: {verdict}\n\n{report.getvalue()}"


def _run_together(names: list[str], built: Path) -> list[str]:
    """Print each check's report as it ends, and return the names of those that failed."""
    with ProcessPoolExecutor(len(CHECKS)) as pool:
        runs = {pool.submit(_run, name, built): name for name in names}
        for each in as_completed(runs):
            print(each.result()[1], end="", flush=True)
    return [name for each, name in runs.items() if not each.result()[0]]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("folder", type=Path)
    add("--build-only", action="store_true", help="fill FOLDER, to copy to a machine with a GPU")
    add("--skip", action="append", default=[], choices=CHECKS, help="leave out a check; repeatable")
    options = parser.parse_args()
    built, names = options.folder.resolve(), [name for name in CHECKS if name not in options.skip]
    os.environ["PYTHONPATH"] = os.pathsep.join(
        filter(None, [str(ROOT / "tools"), os.getenv("PYTHONPATH")])
    )
    build.build(built, {folder for name in names for folder in CHECKS[name][1]})
    if options.build_only:
        return 0
    subprocess.check_call(
        ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    )
    failed = _run_together([name for name in names if name != NEEDS_THE_GPU_ALONE], built)
    failed += _run_together([name for name in names if name == NEEDS_THE_GPU_ALONE], built)
    print(f"\nFailed: {', '.join(failed) or 'none'}. Skipped: {', '.join(options.skip) or 'none'}.")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
