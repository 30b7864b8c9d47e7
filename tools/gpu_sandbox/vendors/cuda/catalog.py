"""The wheels and archives that each component comes from, as components.bzl gives them."""

import functools
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from gpu_sandbox.base import records
from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.resources import load_data
from gpu_sandbox.packages.pylock import Pinned
from gpu_sandbox.program.pins import TOOLKIT
from gpu_sandbox.spec.components import Runtime


@dataclass(frozen=True)
class Recipe:
    """The `LOCKING` table of components.bzl, which says what each field means."""

    apart: dict[str, str]
    archives: dict[str, dict[str, tuple[str, ...]]]
    fixed: tuple[str, ...]
    follow_release: tuple[str, ...]
    plugin: str
    versioned_by: str


@functools.cache
def recipe() -> Recipe:
    """How CUDA is locked."""
    return records.convert(Recipe, load_data("cuda/components.bzl")["LOCKING"])


@dataclass(frozen=True)
class Catalog:
    """The components of `runtime` in one major version of CUDA."""

    runtime: Runtime
    major: str

    @property
    def plugin(self) -> str:
        """The component that holds the PJRT plugin."""
        return self.runtime.owner_of_path(self.runtime.plugin)

    def wheels(self, *components: str) -> list[str]:
        """The wheels that are resolved for `components`, each one's main wheel first."""
        return [
            wheel
            for name in components
            if name not in recipe().fixed
            for wheel in self.runtime.components[name].packages.get(self.major, ())
        ]

    @functools.cached_property
    def code_wheels(self) -> dict[str, str]:
        """Each wheel that has more than headers, to the component that it stands for."""
        found: dict[str, str] = {}
        for name, each in self.runtime.components.items():
            # A wheel may hold more than a framework runs, as nvcc beside ptxas.
            extends = {*self.wheels(*each.requires)} & {*self.wheels(name)}
            if (each.libraries or each.renamed or each.tools) and not (extends or each.replaces):
                found |= dict.fromkeys(self.wheels(name), name)
        return found

    def archives(self, component: str) -> tuple[str, ...]:
        """The names that a component's archives may have in NVIDIA's lists."""
        return recipe().archives.get(component, {}).get(self.major, (component,))

    def closure(self, components: Iterable[str], *, headers: bool = False) -> set[str]:
        """`components` with those that they require, and those that their `headers` include."""
        found = self.runtime.closure(components)
        included = {name for each in found for name in each.headers_require if headers}
        return {each.name for each in found} | included

    def apart(self, *components: str) -> set[str]:
        """Those that are resolved apart from the rest: all, or those that go with `components`."""
        components = components or tuple(recipe().apart)
        replacements = (each.name for each in self.runtime.closure(components) if each.replaces)
        return {*components, *replacements}

    def by_component(
        self, packages: Mapping[str, Pinned], components: Iterable[str]
    ) -> dict[str, list[Pinned]]:
        """The wheels of each of `components` that has them all in `packages`."""
        wheels = {name: self.wheels(name) for name in sorted(components)}
        whole = (name for name, each in wheels.items() if each and {*each} <= packages.keys())
        return {name: [packages[wheel] for wheel in wheels[name]] for name in whole}

    def toolkit(self, components: Iterable[str], version: str) -> str:
        """The requirement that takes `components` from one release of CUDA."""
        names = [recipe().versioned_by, *components]
        extras = {*map(_extra_for, [*names, *self.wheels(*names)])}  # uv skips unknown ones.
        return f"{TOOLKIT}[{','.join(sorted(extras))}]=={version}.*"

    def wheels_of_extras(self, extras: Collection[str]) -> list[str]:
        """The wheels that the toolkit's `extras` bring."""
        owners = self.code_wheels.items()
        return [
            w
            for w, name in owners
            if _extra_for(w) in extras or (_extra_for(name) in extras and w == self.wheels(name)[0])
        ]

    def pinned_wheel(self, pin: Requirement) -> tuple[str, Requirement]:
        """The component that a `--pin` is about, and the pin as a requirement on its wheel."""
        choices: dict[str, tuple[str, str]] = {}
        for name, component in self.runtime.components.items():
            if not component.replaces and (wheels := self.wheels(name)):
                choices |= {wheel: (name, wheel) for wheel in wheels}
                choices[canonicalize_name(name)] = (name, wheels[0])
        if pin.name not in choices or not pin.specifier:
            cause = f"does not name a version of a component or wheel of CUDA {self.major}"
            names = ", ".join(sorted({name for name, _ in choices.values()}))
            raise GpuSandboxError(f"--pin {pin}", cause, f"Pin one of {names}.")
        name, wheel = choices[pin.name]
        return name, Requirement(f"{wheel}{pin.specifier}")


def _extra_for(name: str) -> str:
    """The toolkit's extras are named like components or wheels, less prefixes and suffixes."""
    return re.sub(r"^(lib|nvidia-)?(cuda[-_])?|(_api|_dev|-cu\d+)$", "", name)


def catalogs(runtime: Runtime) -> list[Catalog]:
    """One for each major version of CUDA that has wheels."""
    majors = runtime.components[recipe().versioned_by].packages
    return [Catalog(runtime, major) for major in sorted(majors)]
