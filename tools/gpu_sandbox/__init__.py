"""Relocatable, sealed GPU runtimes.

The public interface is the names in `__all__` here and in `gpu_sandbox.elf`. Every other module is
private and may change in any release.
"""

import os

from gpu_sandbox.base.errors import GpuSandboxError

__all__ = ["GpuSandboxError", "__version__", "activate"]
__version__ = "0.2.0"


def activate(directory: str | os.PathLike[str]) -> None:
    """Make JAX, PyTorch and CuPy in this process use a sandbox. Call it before importing them.

    `directory` is the sandbox's folder, or its path in Bazel's runfiles.
    """
    from gpu_sandbox.clients import activation  # Imported late: every command starts here.

    activation.activate(directory)
