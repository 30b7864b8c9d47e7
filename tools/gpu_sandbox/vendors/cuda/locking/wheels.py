"""Chooses each component's wheels for one architecture, without downloading them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from gpu_sandbox.packages.lock import Package
from gpu_sandbox.packages.requirements import Pinned
from gpu_sandbox.packages.resolve import ConflictError, Resolver
from gpu_sandbox.vendors.cuda.locking.catalog import Catalog, recipe
from gpu_sandbox.vendors.cuda.locking.frameworks import Frameworks
from gpu_sandbox.vendors.cuda.locking.request import Request

ByComponent = Mapping[str, Sequence[Package | Pinned]]


@dataclass(frozen=True)
class WheelChooser:
    """Keeps the versions of `previous` where it can, and those of `other_architecture` always."""

    request: Request
    catalog: Catalog
    resolver: Resolver
    frameworks: Frameworks
    release: str  # Of CUDA, such as 13, 13.0 or 13.0.2.
    previous: ByComponent
    other_architecture: ByComponent

    def choose(self, wanted: Collection[str]) -> tuple[dict[str, list[Pinned]], dict[str, Pinned]]:
        """The wheels of `wanted` and of what comes with them, by component; and all packages."""
        catalog = self.catalog
        pins = [catalog.pinned_wheel(pin) for pin in self.request.pins]
        wanted = {*wanted, *catalog.closure(name for name, _ in pins)}

        main = catalog.runtime.components.keys() - catalog.apart()
        main_pins = {pin.name: str(pin) for name, pin in pins if name in main}
        packages = self._resolve_main(main, main & wanted, main_pins)
        wheels = catalog.by_component(packages, main)
        for name, requirement in recipe().apart.items():
            if catalog.wheels(name) and (name in wanted or self._is_new_plugin_lock):
                asked = [requirement.format(major=catalog.major)]
                asked += [str(pin) for pinned, pin in pins if pinned == name]
                resolver = Resolver(self.resolver.uv, self.resolver.target)
                found = self._resolve(resolver, asked, catalog.apart(name))
                wheels |= catalog.by_component(found, catalog.apart(name))
        return wheels, self.frameworks.packages | packages

    @property
    def _is_new_plugin_lock(self) -> bool:
        return bool(self.request.plugin) and not self.request.previous

    def _resolve_main(
        self, main: set[str], wanted: set[str], pins: Mapping[str, str]
    ) -> dict[str, Pinned]:
        asked = [*self.frameworks.requirements, *self._plugin(), *pins.values()]
        asked += [wheel for name in sorted(wanted) for wheel in self.catalog.wheels(name)[:1]]
        *preferred, last = self._attempts(main, wanted, pins)
        for attempt in preferred:
            try:
                return self._resolve(self.resolver, [*asked, *attempt], main)
            except ConflictError:
                continue
        return self._resolve(self.resolver, [*asked, *last], main)

    def _attempts(self, main: set[str], wanted: set[str], pins: Collection[str]) -> list[list[str]]:
        """Further requirements that keep the versions together, from the strictest down."""
        request, catalog = self.request, self.catalog
        old = _versions(self.previous, main)

        # The least: take only the components that nothing pins from CUDA's matching release.
        known = {*self.frameworks.packages, *old}
        needed = {*wanted, recipe().versioned_by}
        unpinned = [name for name in needed if not known.issuperset(catalog.wheels(name))]
        least = [catalog.toolkit(unpinned, self.release)] if unpinned else []
        if request.previous and not request.cuda:
            unchanged = [f"{name}=={old[name]}" for name in sorted(old) if name not in pins]
            may_move = request.names_frameworks or request.plugin
            return [least + unchanged, least] if may_move else [least + unchanged]

        if self._is_new_plugin_lock:
            usual = (name for name, each in catalog.runtime.components.items() if each.default)
            needed |= {*usual, *recipe().apart}
        one_release = [catalog.toolkit(catalog.closure(needed, headers=True), self.release)]
        may_mix = request.names_frameworks and not request.cuda
        return [one_release, least] if may_mix else [one_release]

    def _plugin(self) -> list[str]:
        """The package that pins the PJRT plugin's wheel and declares what the plugin needs."""
        catalog, package = self.catalog, recipe().plugin.format(major=self.catalog.major)
        if self.request.plugin:
            return [f"{package}=={self.request.plugin}"]
        if package.partition("[")[0] in self.frameworks.packages:
            return []
        return [f"{package}=={old.version}" for old in self.previous.get(catalog.plugin, ())]

    def _resolve(
        self, resolver: Resolver, asked: Sequence[str], components: set[str]
    ) -> dict[str, Pinned]:
        same = _versions(self.other_architecture, components)
        constraints = [f"{name}=={version}" for name, version in same.items()]
        return resolver.resolve(asked, _versions(self.previous, components), constraints)


def _versions(locked: ByComponent, components: set[str]) -> dict[str, str]:
    return {each.name: each.version for name in components & {*locked} for each in locked[name]}
