"""Writes a lock: resolves a plugin's wheels, then records what each one holds."""

import dataclasses
import re
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from gpu_sandbox.assembly.unpack import SOURCE_ROLE, Unpacker
from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.resources import load_data
from gpu_sandbox.packages.lock import Lock, Package
from gpu_sandbox.packages.pip import Pip
from gpu_sandbox.packages.resolve import resolve
from gpu_sandbox.spec.components import Runtime, load_runtime

# NVIDIA's cuda-toolkit package pins the wheels of one release, each behind an extra.
_TOOLKIT_EXTRAS = (
    "cccl,crt,cublas,cudart,cufft,cupti,cusolver,cusparse,nvcc,nvjitlink,nvrtc,nvtx,nvvm"
)
_EP_COMPONENTS = ("nccl_ep", "nccl_for_ep")


def make_lock(
    plugin: str,
    cuda: str,
    pins: Sequence[str],
    architectures: Sequence[str],
    report: Callable[[str], None],
) -> Lock:
    """Lock version `plugin` of JAX's plugin with CUDA `cuda` (`13`, `13.0` or `13.0.2`)."""
    runtime = load_runtime("cuda")
    major = cuda.partition(".")[0]
    majors = runtime.components["libpjrt_cuda"].packages
    if not re.fullmatch(r"\d+(\.\d+){0,2}", cuda) or major not in majors:
        cause = f"is no version of CUDA {' or '.join(majors)}"
        raise GpuSandboxError(f"--cuda {cuda}", cause, "Write one such as 13.0.")
    if not re.fullmatch(r"\d[\w.+!]*", plugin):
        raise GpuSandboxError(f"--plugin {plugin}", "is no version", "Write one such as 0.11.2.")
    requirements = [_pin(runtime, major, pin) for pin in pins]

    locked: dict[str, dict[str, tuple[Package, ...]]] = {}
    for architecture in architectures:
        report(f"Resolving for {architecture}")
        with tempfile.TemporaryDirectory() as scratch:
            downloads = Path(scratch)
            found = _resolve(runtime, plugin, cuda, requirements, architecture, downloads)
            locked[architecture] = {}
            for name, packages in found.items():
                report(f"Reading {name} {packages[0].version}")
                locked[architecture][name] = _inventory(runtime, name, major, packages, downloads)
        # The second architecture must not drift to other versions than the first.
        chosen = [p for name, packages in found.items() if name != "nccl_for_ep" for p in packages]
        requirements = [f"{p.name}=={p.version}" for p in chosen if p.file.endswith(".whl")]
    cudart = locked[architectures[0]]["cuda_cudart"][0]
    return Lock("cuda", ".".join(cudart.version.split(".")[:2]), locked)


def _pin(runtime: Runtime, major: str, text: str) -> str:
    """A pin such as `cudnn==9.19.0.56`, which names a component or a wheel, as a requirement."""
    try:
        pin = Requirement(re.sub(r"^([\w.-]+)\s*=(?!=)", r"\1==", text.strip()))
    except InvalidRequirement as error:
        raise GpuSandboxError(text, "is no pin", "Write one such as cudnn==9.19.0.56.") from error
    wheels: dict[str, str] = {}
    for component in runtime.components.values():
        if not component.sources and (names := component.packages.get(major)):
            wheels |= {name: name for name in names} | {canonicalize_name(component.name): names[0]}
    del wheels["libpjrt-cuda"]
    wheels.pop("nccl-for-ep", None)  # NCCL EP says which one it needs.
    if (name := canonicalize_name(pin.name)) not in wheels or not pin.specifier:
        cause = f"does not name a version of a component or wheel of CUDA {major}"
        raise GpuSandboxError(text, cause, f"Pin one of {', '.join(sorted(set(wheels.values())))}.")
    return f"{wheels[name]}{pin.specifier}"


def _resolve(
    runtime: Runtime, plugin: str, cuda: str, pins: Sequence[str], architecture: str, into: Path
) -> dict[str, list[Package]]:
    major, pip = cuda.partition(".")[0], Pip()
    ep_pins = [pin for pin in pins if pin.startswith("nccl-extensions")]
    wanted = [
        # The plugin's own wheel declares nothing; this one, which pins it, declares its needs.
        f"jax-cuda{major}-plugin[with-cuda]=={plugin}",
        f"cuda-toolkit[{_TOOLKIT_EXTRAS}]=={cuda}.*",
        *(pin for pin in pins if pin not in ep_pins),
    ]
    zlib = Package(**load_data("cuda/zlib.bzl")["ZLIB_PACKAGE"])
    shutil.copy(pip.download([zlib], into / "sources")[0], into)
    main = resolve(pip, wanted, architecture, into) | {zlib.name: zlib}
    ep = {}
    if major in runtime.components["nccl_ep"].packages:  # Apart, since it pins another NCCL.
        ep = resolve(pip, [f"nccl-extensions[cu{major}]", *ep_pins], architecture, into)
    found = {}
    for name, component in runtime.components.items():
        source = ep if name in _EP_COMPONENTS else main
        if packages := [
            source[each] for each in component.packages.get(major, ()) if each in source
        ]:
            found[name] = packages
    return found


def _inventory(
    runtime: Runtime, name: str, major: str, packages: list[Package], downloads: Path
) -> tuple[Package, ...]:
    """`packages` with their sizes and the files that the component `name` takes from each."""
    listed = []
    with tempfile.TemporaryDirectory() as root:
        component = runtime.components[name]
        unpacker = Unpacker(component, Path(root), major, headers=False)
        for package in packages:
            path = downloads / package.file
            files = {key: f for key, f in unpacker.add(path).items() if f.role != SOURCE_ROLE}
            listed.append(dataclasses.replace(package, size=path.stat().st_size, files=files))
        unpacker.check_found(package.file for package in packages)
    return tuple(listed)
