"""A runtime and its components, read from `runtimes/<name>/components.bzl`."""

import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from gpu_sandbox.base import records
from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.resources import load_data, runtimes_dir

# The component that the shim and the loader belong to.
OWN_COMPONENT = "gpu_sandbox"
LOADER = "libgpu_sandbox.so.0"


def stem(name: str) -> str:
    """A library's name without folder or version: `lib/libcublas.so.13` gives `libcublas`."""
    base = name.rpartition("/")[2]
    return (base + ".").partition(".so.")[0] if ".so." in base + "." else base


def matches(name: str, patterns: Iterable[str]) -> bool:
    """Whether `name` fits one of the shell-style `patterns`."""
    return any(fnmatchcase(name, pattern) for pattern in patterns)


@dataclass(frozen=True)
class Exemption:
    """Why the `files` (patterns) need not meet verify's `rules`, for one major version or all."""

    files: tuple[str, ...]
    rules: tuple[str, ...]
    reason: str
    version: str = ""


@dataclass(frozen=True)
class Component:
    """One part of a runtime, which a sandbox holds whole or leaves out."""

    name: str
    features: str  # What stops working without it.
    license: str  # An SPDX expression.
    default: bool = True  # Whether a sandbox has it unless told otherwise.
    packages: dict[str, tuple[str, ...]] = field(default_factory=dict)  # By major version.
    requires: tuple[str, ...] = ()  # Components that come with it.
    replaces: str = ""  # It is another version of that component, and inherits its fields.
    minimum_version: str = ""

    # What is taken from its packages. Patterns match the end of a member's path.
    libraries: tuple[str, ...] = ()  # Each goes to `library_dir` under its soname.
    library_dir: str = "lib"
    plugin: tuple[str, ...] = ()  # The names that the PJRT plugin goes by.
    tools: tuple[str, ...] = ()  # Paths in the sandbox.
    data: tuple[str, ...] = ()  # Paths in the sandbox.
    headers: str = "include"  # The folder that becomes `include/`.
    sources: str = ""  # The folder that becomes `src/`, for a component that is compiled.
    runtime_headers: tuple[str, ...] = ()  # Components whose headers it reads at run time.

    # What it opens. Libraries are named by stem; a family's stem may end in `*`.
    families: tuple[str, ...] = ()  # Names that the shim never lets come from the host.
    shared_with_process: bool = False  # A copy that the process already holds is used.
    loads: dict[str, tuple[str, ...]] = field(default_factory=dict)  # dlopen; must be there.
    optional_loads: dict[str, tuple[str, ...]] = field(default_factory=dict)
    host_loads: dict[str, str] = field(default_factory=dict)  # Pattern to reason.
    exceptions: tuple[Exemption, ...] = ()

    def check_version(self, version: str) -> None:
        """Refuse a version below `minimum_version`. One with no digits is not known, and passes."""
        given, least = ([*map(int, re.findall(r"\d+", v))] for v in (version, self.minimum_version))
        if given and given < least:
            raise GpuSandboxError(
                self.name,
                f"version {version} is too old",
                f"Lock or name version {self.minimum_version} or later.",
            )


@dataclass(frozen=True)
class Runtime:
    """One vendor's runtime."""

    name: str
    plugin: str  # Path in the sandbox.
    shim: str  # Soname.
    entry: str  # The shim's stand-in for dlopen.
    driver: tuple[str, ...]  # Stems of the host driver's libraries.
    components: dict[str, Component]
    driver_symbols: tuple[str, ...] = ()  # Patterns for what the driver defines.
    versioned_by: str = ""  # The stem of a library whose soname has the runtime's major version.

    def owner(self, library: str) -> Component | None:
        """The component whose family has `library`, whether or not a sandbox holds it."""
        name = stem(library)
        for component in self.components.values():
            is_plugin = component.plugin and name == stem(self.plugin)
            if is_plugin or (not component.replaces and matches(name, component.families)):
                return component
        return None

    def closure(self, names: Iterable[str]) -> list[Component]:
        """The components `names` with all they require, less those that another replaces."""
        chosen: dict[str, Component] = {}
        pending = list(names)
        while pending:
            name = pending.pop()
            if name not in self.components:
                known = ", ".join(sorted(self.components))
                raise GpuSandboxError(name, f"is no {self.name} component", f"Choose from {known}.")
            if name not in chosen:
                chosen[name] = self.components[name]
                pending += chosen[name].requires
        replaced = {component.replaces for component in chosen.values()}
        return [chosen[name] for name in sorted(chosen.keys() - replaced)]


@functools.cache
def load_runtime(name: str) -> Runtime:
    """The runtime `cuda` or `rocm`."""
    if name not in runtime_names():
        raise GpuSandboxError(name, "is no runtime that this release knows", "Upgrade it.")
    data = load_data(f"{name}/components.bzl")
    table = data["COMPONENTS"]
    components = {
        key: {**table.get(fields.get("replaces"), {}), **fields, "name": key}
        for key, fields in table.items()
    }
    return records.convert(Runtime, {**data["RUNTIME"], "components": components})


def runtime_names() -> list[str]:
    """The runtimes that have component data."""
    return sorted(path.parent.name for path in runtimes_dir().glob("*/components.bzl"))


def detect_runtime(directory: Path) -> Runtime:
    """The runtime of a sandbox, told by its shim or plugin, so that it needs no manifest."""
    runtimes = [load_runtime(name) for name in runtime_names()]
    for runtime in runtimes:
        if (directory / "lib" / runtime.shim).exists() or (directory / runtime.plugin).exists():
            return runtime
    plugins = " or ".join(runtime.plugin for runtime in runtimes)
    raise GpuSandboxError(
        directory,
        f"is not a sandbox: it has no {plugins}" if directory.is_dir() else "is not a folder",
        "Name a sandbox made by Bazel or by `gpu-sandbox assemble`.",
    )


def host_libraries() -> dict[str, str]:
    """Each soname that a sandbox may take from the host, with what provides it."""
    policy = load_data("common/policy.bzl")["HOST_LIBRARIES"]
    return {soname: provider for provider, sonames in policy.items() for soname in sonames}
