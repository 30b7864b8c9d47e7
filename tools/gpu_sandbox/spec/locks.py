"""Finds the lock that a user means."""

from pathlib import Path

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.resources import load_data, runtimes_dir
from gpu_sandbox.packages import lock
from gpu_sandbox.spec.components import load_runtime


def shipped_versions() -> list[str]:
    """The CUDA versions that have a shipped lock, the default first."""
    return list(load_data("cuda/components.bzl")["VERSIONS"])


def find_lock(choice: str | Path) -> lock.Lock:
    """The shipped lock of a version, or the lock at a path."""
    if isinstance(choice, Path):
        path = choice
    elif choice in shipped_versions():
        path = runtimes_dir() / f"cuda/locks/{choice}.json"
    else:
        raise GpuSandboxError(
            f"CUDA {choice}",
            "has no shipped lock",
            f"Choose from {', '.join(shipped_versions())}, or write one with `gpu-sandbox lock`.",
        )
    found = lock.read(path)
    names = {name for components in found.architectures.values() for name in components}
    if unknown := sorted(names - load_runtime("cuda").components.keys()):
        cause = f"locks {', '.join(unknown)}, which this release does not know as part of CUDA"
        raise GpuSandboxError(path, cause, "Check the name, or upgrade rules_gpu_sandbox.")
    return found
