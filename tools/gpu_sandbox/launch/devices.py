"""How a host offers each runtime's GPUs, and how a user hides them."""

import glob
import re
from collections.abc import Mapping

FILES = {
    # WSL has only dxg, and Jetson only nvgpu.
    "cuda": ("/dev/nvidiactl", "/dev/nvidia[0-9]*", "/dev/dxg", "/dev/nvgpu"),
    "rocm": ("/dev/kfd", "/dev/dxg"),
}
_DEVICE_LISTS = {
    "cuda": ("CUDA_VISIBLE_DEVICES",),
    "rocm": ("HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"),
}


def files(runtime: str) -> list[str]:
    """The files through which this host's kernel offers the runtime's GPUs."""
    return [path for pattern in FILES[runtime] for path in sorted(glob.glob(pattern))]


def hiding_variables(runtime: str, environ: Mapping[str, str]) -> list[str]:
    """The variables that hide every GPU. A list ends at its first invalid entry, such as -1."""
    return [
        name
        for name in _DEVICE_LISTS[runtime]
        if name in environ and not re.match(r"\s*(\+?[0-9]|GPU-|MIG-)", environ[name])
    ]
