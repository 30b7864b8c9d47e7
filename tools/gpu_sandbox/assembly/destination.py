"""Decides whether a path may be replaced by a new sandbox."""

import os
from pathlib import Path

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.model import manifest
from gpu_sandbox.tree.walk import walk


def check_replaceable(path: Path) -> None:
    """Refuse unless `path` is absent, empty, or a sandbox that holds nothing of the user's."""
    if os.path.ismount(os.path.realpath(path)):
        cause = "is a mount point, which cannot be replaced whole"
        raise GpuSandboxError(path, cause, "Name a folder inside it.")
    if not path.exists() or (path.is_dir() and not os.listdir(path)):
        return
    try:
        listed = {manifest.NAME, *manifest.read(path).files}
    except GpuSandboxError as error:
        remedy = "Name a new folder, or remove this one yourself."
        raise GpuSandboxError(path, "exists and is not a sandbox", remedy) from error
    if other := next((name for name in walk(path) if name not in listed), None):
        cause = f"holds {other}, which is not part of the sandbox and would be lost"
        raise GpuSandboxError(path, cause, "Move it away, or name a new folder.")
