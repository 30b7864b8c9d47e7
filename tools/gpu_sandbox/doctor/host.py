"""The checks of the host that load nothing: processor, glibc, devices and variables."""

import contextlib
import os
import platform
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from gpu_sandbox import elf
from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.doctor.libraries import Finding
from gpu_sandbox.launch import devices as gpus
from gpu_sandbox.launch import environment, loading
from gpu_sandbox.spec.components import Runtime

_NO_DEVICE = {
    "cuda": "Load NVIDIA's kernel driver; start a container with --gpus all.",
    "rocm": "Load the amdgpu kernel driver; give a container /dev/kfd and /dev/dri.",
}
_DEVICE_LISTS = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall("[0-9]+", version)))


def system(root: Path) -> Iterator[Finding]:
    """Compare the processor and glibc with what the libraries were built for."""
    machines, needed = set(), "2.17"
    for name in loading.libraries(root):
        with contextlib.suppress(GpuSandboxError, OSError):  # Loading it will say what is wrong.
            facts = elf.read(root / "lib" / name)
            machines.add(facts.machine)
            for versions in facts.version_needs.values():
                glibc = [v.removeprefix("GLIBC_") for v in versions if re.match("GLIBC_[0-9]", v)]
                needed = max([needed, *glibc], key=_numbers)

    here = platform.machine()
    if others := sorted(machines - {here}):
        detail = f"{here}, but the sandbox is for {', '.join(others)}"
        yield Finding("processor", "error", detail, f"Build the sandbox for {here}.")
    else:
        yield Finding("processor", "ok", here)

    library, version = platform.libc_ver()
    if library == "glibc" and _numbers(version) >= _numbers(needed):
        yield Finding("glibc", "ok", f"{version}; the sandbox needs {needed}")
    else:
        detail = f"{version if library == 'glibc' else 'none'}, but the sandbox needs {needed}"
        yield Finding("glibc", "error", detail, "Use a distribution or image with a newer glibc.")


def devices(runtime: Runtime) -> Iterator[Finding]:
    """Look for the kernel driver's files, and for the right to use them."""
    files = gpus.files(runtime.name)
    if not files:
        yield Finding("devices", "error", "/dev has no GPU", _NO_DEVICE[runtime.name])
    elif closed := [path for path in files if not os.access(path, os.R_OK | os.W_OK)]:
        detail = f"this user may not open {', '.join(closed)}"
        yield Finding("devices", "error", detail, "Join the group that owns them.")
    else:
        yield Finding("devices", "ok", ", ".join(files))


def _holds_members(runtime: Runtime, folder: str) -> bool:
    try:
        owners = map(runtime.owner, os.listdir(folder))
    except OSError:
        return False
    return any(owner and not owner.shared_with_process for owner in owners)


def _overridden(root: Path, runtime: Runtime, environ: Mapping[str, str]) -> Iterator[Finding]:
    try:
        changes = environment.changes(runtime.name, root, environ)
    except GpuSandboxError as error:
        yield Finding(error.subject, "error", error.cause, error.remedy)
        return
    for each in environment.variables(runtime.name):
        value = environ.get(each.name, "")
        if value and changes.get(each.name, value) != value and each.flag in value:
            what = each.flag or f"its value, {value},"
            yield Finding(each.name, "note", f"{what} gives way to the sandbox's")


def variables(root: Path, runtime: Runtime, environ: Mapping[str, str]) -> Iterator[Finding]:
    """Name each variable that works against the sandbox, or would without one."""
    yield from _overridden(root, runtime, environ)
    for folder in filter(None, re.split("[:;]", environ.get("LD_LIBRARY_PATH", ""))):
        if Path(os.path.realpath(folder)) != root / "lib" and _holds_members(runtime, folder):
            yield Finding("LD_LIBRARY_PATH", "note", f"the libraries in {folder} are not used")
    for path in re.split("[: ]", environ.get("LD_PRELOAD", "")):
        owner = runtime.owner(path)
        if owner and not owner.shared_with_process:
            detail = f"{path} is loaded before the sandbox"
            yield Finding("LD_PRELOAD", "warning", detail, "Take it out of LD_PRELOAD.")
    if allowed := environ.get("GPU_SANDBOX_ALLOW"):
        yield Finding("GPU_SANDBOX_ALLOW", "note", f"{allowed} may come from the host")
    if re.search(f"(^|,){runtime.name}:", environ.get("PJRT_NAMES_AND_LIBRARY_PATHS", "")):
        detail = f"names a second {runtime.name} plugin for JAX"
        yield Finding("PJRT_NAMES_AND_LIBRARY_PATHS", "warning", detail, "Unset it.")
    platforms = environ.get("JAX_PLATFORMS", "")
    if platforms and runtime.name not in platforms and "gpu" not in platforms:
        yield Finding("JAX_PLATFORMS", "warning", f"keeps JAX to {platforms}", "Unset it.")
    for name in _DEVICE_LISTS:
        if environ.get(name) in ("", "-1"):
            yield Finding(name, "warning", "hides every GPU", "Unset it.")
