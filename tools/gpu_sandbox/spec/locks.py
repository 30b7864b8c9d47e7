"""Finds the lock that a user means."""

import functools
from pathlib import Path

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.resources import load_data, runtimes_dir
from gpu_sandbox.packages import lock
from gpu_sandbox.spec.components import Runtime, load_runtime


def shipped_versions() -> list[str]:
    """The CUDA versions that have a shipped lock, the default first."""
    return list(load_data("cuda/components.bzl")["VERSIONS"])


def runtime_of_lock(found: lock.Lock | None, source: str = "the lock") -> Runtime:
    """CUDA with the components that a lock declares. Errors name `source`."""
    return load_runtime("cuda").with_declared(found.declared if found else {}, source)


def find_lock(choice: str | Path) -> lock.Lock:
    """The shipped lock of a version, or the lock at a path."""
    return _read(choice) if isinstance(choice, Path) else _shipped(choice)


@functools.cache
def _shipped(version: str) -> lock.Lock:
    if version not in shipped_versions():
        raise GpuSandboxError(
            f"CUDA {version}",
            "has no shipped lock",
            f"Choose from {', '.join(shipped_versions())}, or write one with `gpu-sandbox lock`.",
        )
    return _read(runtimes_dir() / f"cuda/locks/{version}.json")


def _read(path: Path) -> lock.Lock:
    found = lock.read(path)
    names = {name for components in found.architectures.values() for name in components}
    known = runtime_of_lock(found, str(path)).components
    if unknown := sorted({*names, *found.components} - known.keys()):
        cause = f"locks {', '.join(unknown)}, which this release does not know as part of CUDA"
        remedy = "Check the name, describe it under `declared`, or upgrade rules_gpu_sandbox."
        raise GpuSandboxError(path, cause, remedy)
    return found
