"""A runtime and its components: those of `runtimes/<name>/components.bzl`, and a user's own."""

import dataclasses
import functools
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from gpu_sandbox.base import records
from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.resources import load_data, runtimes_dir
from gpu_sandbox.spec.names import matches, stem

OWN_COMPONENT = "gpu_sandbox"  # The shim, the loader and the other files of this project.
EXTRA_COMPONENT = "extra"  # The files of `extra_srcs`.
UNKNOWN_COMPONENT = "other"  # Files that neither a manifest nor the component data accounts for.
_RESERVED_NAMES = (OWN_COMPONENT, EXTRA_COMPONENT, UNKNOWN_COMPONENT, "manifest")
# The other fields would edit or compile a vendor's files, or change sandboxes that never name it.
_DECLARABLE_FIELDS = (
    *("features", "license", "requires", "libraries", "tools", "data", "headers"),
    *("families", "loads", "optional_loads", "host_loads", "exceptions"),
)


@dataclass(frozen=True)
class Exemption:
    """Why the `files` (patterns) need not meet verify's `rules`, for one major version or all."""

    files: tuple[str, ...]
    rules: tuple[str, ...]
    reason: str
    version: str = ""

    def __post_init__(self) -> None:
        if not (self.files and self.rules and self.reason.strip()):
            raise records.FieldError("an exception needs files, rules and a reason")


@dataclass(frozen=True)
class Component:
    """One part of a runtime, which a sandbox holds whole or leaves out."""

    name: str
    features: str = "programs that use it"  # What it is needed for.
    license: str = "NOASSERTION"  # An SPDX expression.

    # When a sandbox holds it.
    default: bool = True  # Unless the user lists other components.
    implicit: bool = False  # Even if the user lists other components, until `without` names it.
    requires: tuple[str, ...] = ()  # Components that come with it.
    headers_require: tuple[str, ...] = ()  # Components whose headers its own headers include.
    runtime_headers: tuple[str, ...] = ()  # Components whose headers it reads at run time.
    requires_tools: bool = False  # It cannot work in a sandbox made with `tools = False`.
    replaces: str = ""  # It is another version of that component, and inherits its fields.

    # Where it comes from.
    packages: dict[str, tuple[str, ...]] = field(default_factory=dict)  # By major version.
    minimum_version: str = ""
    lacks_apache_license: bool = False  # Its packages name that licence and do not carry it.

    # What is taken from its packages. Patterns match the end of a member's path.
    # Each goes to `library_dir` under its soname. By default, those of its `families`.
    libraries: tuple[str, ...] = ()
    library_dir: str = "lib"
    renamed: dict[str, tuple[str, ...]] = field(default_factory=dict)  # Path, to published names.
    tools: tuple[str, ...] = ()  # Paths in the sandbox.
    data: tuple[str, ...] = ()  # Paths in the sandbox.
    headers: str = "include"  # The folder that becomes `include/`.
    # More files for compiling: a pattern, to the folder in the sandbox that they go to.
    development: dict[str, str] = field(default_factory=dict)
    sources: str = ""  # The folder that becomes `src/`, for a component that is compiled.
    sealed_by_edits: tuple[str, ...] = ()  # Paths of the files that get `Runtime.sealing_edits`.

    # What it offers and opens. Libraries are named by stem; a family's stem may end in `*`.
    exports: dict[str, tuple[str, ...]] = field(default_factory=dict)  # Path, to its symbols.
    families: tuple[str, ...] = ()  # Libraries that never come from the host.
    shared_with_process: bool = False  # A copy that the process already holds is used.
    loads: dict[str, tuple[str, ...]] = field(default_factory=dict)  # dlopen; must be there.
    optional_loads: dict[str, tuple[str, ...]] = field(default_factory=dict)
    host_loads: dict[str, str] = field(default_factory=dict)  # Pattern, to the reason.
    uses: dict[str, tuple[str, ...]] = field(default_factory=dict)  # Stem, to tools and data.
    exceptions: tuple[Exemption, ...] = ()

    def __post_init__(self) -> None:
        for path in (self.library_dir, *self.renamed, *self.tools, *self.data):
            records.check_relative(path)

    @property
    def manifest_name(self) -> str:
        """What a sandbox calls it."""
        return self.replaces or self.name

    def exemption(self, rule: str, path: str, major: str) -> str | None:
        """The reason why its file `path` may break one of verify's rules, if there is one."""
        for each in self.exceptions:
            if each.version in ("", major) and rule in each.rules and matches(path, each.files):
                return each.reason
        return None

    def is_for_another(self, major: str, wheel: str) -> bool:
        """Whether `wheel` has this component for another version of the runtime than `major`."""
        is_known = any(wheel in wheels for wheels in self.packages.values())
        return is_known and wheel not in self.packages.get(major, ())


@dataclass(frozen=True)
class Runtime:
    """One vendor's runtime. A manifest carries all of this, so a sandbox describes itself."""

    name: str
    plugin: str  # The PJRT plugin's path in the sandbox, which may have none.
    shim: str  # Soname.
    entry: str  # The shim's stand-in for dlopen.
    components: dict[str, Component]
    driver: tuple[str, ...] = ()  # Stems of the host driver's libraries.
    driver_symbols: tuple[str, ...] = ()  # Patterns for what the driver defines.
    versioned_by: tuple[str, ...] = ()  # Stems whose sonames have the runtime's major version.
    wheel_rpaths: tuple[str, ...] = ()  # Patterns for how the vendor's wheels point at each other.
    link_dir: str = ""  # Where the vendor's compiler looks for `libx.so`, if not in `lib/`.

    @property
    def own_paths(self) -> dict[str, str]:
        """The path in a sandbox of each program of ours: `OWN_FILES` in native.bzl."""
        files = load_data("common/native.bzl")["OWN_FILES"]
        return {unit: file["path"].format_map(vars(self)) for unit, file in files.items()}

    @property
    def sealing_edits(self) -> dict[str, Any]:
        """The fields of `elf.Edits` that send a library's `dlopen` through the shim beside it."""
        return {
            "add_needed": [self.shim],
            "rename_dynamic_symbols": {"dlopen": self.entry},
            "rpath_tag": "rpath",
            "set_rpath": "$ORIGIN",
        }

    def owner(self, library: str) -> Component | None:
        """The component whose family has `library`, whether or not a sandbox holds it."""
        name = stem(library)
        candidates = (each for each in self.components.values() if not each.replaces)
        return next((each for each in candidates if matches(name, each.families)), None)

    def is_sealed(self, library: str) -> bool:
        """Whether a sealed program may have `library` only from its sandbox."""
        owner = self.owner(library)
        return owner is not None and not owner.shared_with_process

    def owner_of_path(self, path: str) -> str:
        """The component that a file belongs to, going by its path in a sandbox."""
        folder, *below = path.split("/")
        if folder == "licenses" and len(below) > 1:
            return below[0]
        if path in self.own_paths.values():
            return OWN_COMPONENT
        for each in self.components.values():
            in_own_folder = each.library_dir != "lib" and path.startswith(each.library_dir + "/")
            if in_own_folder or matches(path, each.tools + each.data):
                return each.manifest_name
        owner = self.owner(path) if folder == "lib" else None
        return owner.name if owner else UNKNOWN_COMPONENT

    def closure(self, names: Iterable[str]) -> list[Component]:
        """The components `names` with all that they require, less those that another replaces."""
        chosen: dict[str, Component] = {}
        pending = list(names)
        while pending:
            if (name := pending.pop()) in self.components and name not in chosen:
                chosen[name] = self.components[name]
                pending += chosen[name].requires
        replaced = {component.replaces for component in chosen.values()}
        return [chosen[name] for name in sorted(chosen.keys() - replaced)]

    def with_declared(self, declared: Mapping[str, Mapping[str, Any]], source: str) -> "Runtime":
        """This runtime with a user's own components. Errors name `source`, which declared them."""
        own: dict[str, Component] = {}
        # A user's component wins over an optional one of ours, which a later release may add.
        fixed = {name: each for name, each in self.components.items() if each.default}
        for name, fields in sorted(declared.items()):
            try:
                taken = dataclasses.replace(self, components=fixed | own)
                component = _declared_component(taken, name, fields)
                if unknown := set(component.requires) - {*self.components, *declared}:
                    raise records.FieldError(f"it requires the unknown component {min(unknown)!r}")
            except records.FieldError as error:
                cause = f"cannot declare the component {name!r}: {error}"
                raise GpuSandboxError(source, cause, "Correct its declaration.") from error
            own[name] = component
        claimed = [family for each in own.values() for family in each.families]
        ours = {
            name: dataclasses.replace(
                each, families=tuple(f for f in each.families if not _overlaps(f, claimed))
            )
            for name, each in self.components.items()
        }
        return dataclasses.replace(self, components=ours | own)


def _overlaps(family: str, others: Iterable[str]) -> bool:
    return any(matches(family, [other]) or matches(other, [family]) for other in others)


def _declared_component(runtime: Runtime, name: str, fields: Mapping[str, Any]) -> Component:
    if not re.fullmatch(r"[A-Za-z][\w-]{0,63}", name, re.ASCII):
        raise records.FieldError("a name has at most 64 letters, digits, _ or -, a letter first")
    if name in runtime.components or name in _RESERVED_NAMES:
        raise records.FieldError("rules_gpu_sandbox uses that name")
    if unknown := sorted(fields.keys() - _DECLARABLE_FIELDS):
        known = ", ".join(_DECLARABLE_FIELDS)
        raise records.FieldError(f"the field {unknown[0]!r} is not one of {known}")
    given = {key: value for key, value in fields.items() if value or key != "libraries"}
    component = _component({**given, "name": name, "default": False})
    for family in component.families:
        if not re.fullmatch(r"\w[\w.+*-]*", family) or stem(family) != family:
            raise records.FieldError(f"the family {family!r} is not a name such as libfoo or libf*")
        for library in (*host_libraries(), *runtime.driver):
            if matches(stem(library), [family]):
                raise records.FieldError(f"the family {family} includes the host's {library}")
        for other in runtime.components.values():
            if _overlaps(family, other.families):
                raise records.FieldError(f"the family {family} already belongs to {other.name}")
    return component


def _component(fields: Mapping[str, Any]) -> Component:
    component = records.convert(Component, fields)
    usual = tuple(f"{family}.so*" for family in component.families)
    return component if "libraries" in fields else dataclasses.replace(component, libraries=usual)


@functools.cache
def load_runtime(name: str) -> Runtime:
    """The runtime `cuda` or `rocm`, with the shipped components."""
    if name not in runtime_names():
        remedy = f"Choose from {', '.join(runtime_names())}, or upgrade rules_gpu_sandbox."
        raise GpuSandboxError(name, "is not a runtime that this release knows", remedy)
    data = load_data(f"{name}/components.bzl")
    table, usual = data["COMPONENTS"], data.get("DEFAULTS", {})
    components = {
        key: _component({**usual, **table.get(fields.get("replaces"), {}), **fields, "name": key})
        for key, fields in table.items()
    }
    runtime = records.convert(Runtime, {**data["RUNTIME"], "components": {}})
    return dataclasses.replace(runtime, components=components)


def runtime_names() -> list[str]:
    """The runtimes that have component data."""
    return sorted(path.parent.name for path in runtimes_dir().glob("*/components.bzl"))


def host_libraries() -> dict[str, str]:
    """Each soname that a sandbox may take from the host, with what provides it."""
    policy = load_data("common/policy.bzl")["HOST_LIBRARIES"]
    return {soname: provider for provider, sonames in policy.items() for soname in sonames}


def host_symbol_pattern() -> re.Pattern[str]:
    """Fits the names of symbols that are the host's wherever they are found."""
    return re.compile("|".join(load_data("common/policy.bzl")["HOST_SYMBOLS"]))
