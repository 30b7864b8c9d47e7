"""The last check of a new sandbox, before it takes the place of the old one."""

import sys
from pathlib import Path

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.model import size_limit
from gpu_sandbox.vendors.interface import verify_directory
from gpu_sandbox.verify.report import Report, render


def accept_sandbox(root: Path, out: Path, max_size: str | None) -> Report:
    """Raise unless the sandbox in `root` verifies and is small enough. Messages call it `out`."""
    report = verify_directory(root)
    if report.problems:
        print(render(report, str(out)), end="", file=sys.stderr)
        raise GpuSandboxError(out, "was not written", "Fix the problems above.")
    if max_size:
        size_limit.check(root, max_size, str(out))
    return report
