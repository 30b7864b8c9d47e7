"""Doctor's check of NVIDIA's driver: the one that the loader picks, started in a child process."""

import ctypes
from collections.abc import Iterator, Mapping
from pathlib import Path

from gpu_sandbox.doctor import probe as doctor_probe
from gpu_sandbox.doctor.libraries import Finding
from gpu_sandbox.launch import loading

_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76  # CUdevice_attribute
_INIT_FAILURES = {
    34: ("it is a stub", "Name the real driver in GPU_SANDBOX_DRIVER."),
    100: ("it sees no GPU", "Check nvidia-smi and CUDA_VISIBLE_DEVICES."),
    802: ("the system is not ready", "Start nvidia-fabricmanager."),
    803: (
        "it does not match the kernel's driver",
        "Reboot after an upgrade, or take a stale compat folder off LD_LIBRARY_PATH.",
    ),
    804: ("this GPU has no forward compatibility", "Upgrade the host's driver."),
}


def _describe(driver: ctypes.CDLL, ordinal: int) -> str:
    device, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    name = ctypes.create_string_buffer(256)
    driver.cuDeviceGet(ctypes.byref(device), ordinal)
    driver.cuDeviceGetName(name, len(name), device)
    driver.cuDeviceGetAttribute(ctypes.byref(major), _CAPABILITY_MAJOR, device)
    driver.cuDeviceGetAttribute(ctypes.byref(minor), _CAPABILITY_MINOR, device)
    return f"{name.value.decode(errors='replace')}, capability {major.value}.{minor.value}"


def start_driver(session: loading.Session, name: str) -> doctor_probe.Answer:
    """Runs in the child."""
    handle = session.open(name)
    driver = ctypes.CDLL(None, handle=handle)
    version, count = ctypes.c_int(), ctypes.c_int()
    driver.cuDriverGetVersion(ctypes.byref(version))
    status = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    return {
        "path": loading.path_of(handle),
        "version": f"{version.value // 1000}.{version.value % 1000 // 10}",
        "status": status,
        "gpus": [_describe(driver, ordinal) for ordinal in range(count.value)],
    }


def check(root: Path, environ: Mapping[str, str]) -> Iterator[Finding]:
    """The driver, and then each GPU that it offers."""
    if environ.get("GPU_SANDBOX_DRIVER") == "none":
        yield Finding("driver", "warning", "GPU_SANDBOX_DRIVER is none", "Unset it to use a GPU.")
        return
    [answer] = doctor_probe.ask(root, start_driver, ["libcuda.so.1"], environ)
    if "error" in answer:
        yield Finding("driver", "error", answer["error"], answer["remedy"])
        return
    detail = f"{answer['path']}, for CUDA {answer['version']}"
    if status := answer["status"]:
        cause, remedy = _INIT_FAILURES.get(status, ("it failed", "Check nvidia-smi and dmesg."))
        yield Finding("driver", "error", f"{detail}: {cause} (cuInit gave {status})", remedy)
    else:
        yield Finding("driver", "ok", detail)
    for ordinal, gpu in enumerate(answer["gpus"]):
        yield Finding(f"GPU {ordinal}", "ok", gpu)
