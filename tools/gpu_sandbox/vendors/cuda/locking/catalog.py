"""The wheels and archives that each component comes from, as components.bzl gives them."""

import functools
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from gpu_sandbox.base import records
from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.resources import load_data
from gpu_sandbox.packages.requirements import Pinned
from gpu_sandbox.spec.components import Runtime


@dataclass(frozen=True)
class Recipe:
    """The `LOCKING` table of components.bzl, which says what each field means."""

    apart: dict[str, str]
    archives: dict[str, dict[str, tuple[str, ...]]]
    fixed: tuple[str, ...]
    plugin: str
    toolkit: str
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
        """The wheels in `packages` of each of `components` whose main wheel is there."""
        return {
            name: [packages[wheel] for wheel in wheels if wheel in packages]
            for name in sorted(components)
            if (wheels := self.wheels(name)) and wheels[0] in packages
        }

    def toolkit(self, components: Iterable[str], version: str) -> str:
        """The requirement that takes `components` from one release of CUDA."""
        # Its extras are named like components or wheels, less the prefixes. uv skips unknown ones.
        names = [recipe().versioned_by, *components]
        prefixes = r"^(lib|nvidia-)?(cuda[-_])?|-cu\d+$"
        extras = {re.sub(prefixes, "", name) for name in [*names, *self.wheels(*names)]}
        return f"{recipe().toolkit}[{','.join(sorted(extras))}]=={version}.*"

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


def catalogs(runtime: Runtime) -> list[Catalog]:
    """One for each major version of CUDA that has wheels."""
    majors = runtime.components[recipe().versioned_by].packages
    return [Catalog(runtime, major) for major in sorted(majors)]
