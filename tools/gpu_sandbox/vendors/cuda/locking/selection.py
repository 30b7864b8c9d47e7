"""Chooses the wheels and archives of a lock for one architecture, without downloading them."""

import dataclasses
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gpu_sandbox.base.errors import GpuSandboxError, warn
from gpu_sandbox.packages.lock import Package
from gpu_sandbox.packages.requirements import ConflictError, Pinned, Target, lock_reader
from gpu_sandbox.packages.resolve import Resolver
from gpu_sandbox.packages.uv import Uv
from gpu_sandbox.spec.components import Runtime
from gpu_sandbox.spec.locks import find_lock, shipped_versions
from gpu_sandbox.vendors.cuda.locking.catalog import Catalog, catalogs, recipe
from gpu_sandbox.vendors.cuda.locking.frameworks import Frameworks, survey
from gpu_sandbox.vendors.cuda.locking.redistrib import Redistrib, choose_archives
from gpu_sandbox.vendors.cuda.locking.request import Needs, Request
from gpu_sandbox.vendors.cuda.locking.wheels import WheelChooser

_PYTHONS = ("3.13", "3.12", "3.14", "3.11", "3.10")  # In the order that they are tried.


@dataclass(frozen=True)
class Selection:
    """What was chosen for one architecture. Nothing has been downloaded for it."""

    resolver: Resolver
    needs: Needs  # What a sandbox is to hold by default.
    components: dict[str, Sequence[Package | Pinned]]
    packages: dict[str, Pinned]  # The user's packages and all that they depend on.


@dataclass(frozen=True)
class Selector:
    """Turns a request into a `Selection` for each architecture."""

    request: Request
    runtime: Runtime
    uv: Uv
    redistribs: Sequence[Redistrib]

    @property
    def cuda_version(self) -> str:
        """The version of CUDA where no framework decides it."""
        previous = self.request.previous.version if self.request.previous else ""
        given = [self.request.cuda, previous, *(each.cuda_version for each in self.redistribs)]
        return next(filter(None, given), shipped_versions()[0])

    def select(self, architecture: str, same_as: Selection | None) -> Selection:
        """Choose with the first Python that the packages install on, or with that of `same_as`."""
        request, conflicts = self.request, []
        running = [f"3.{sys.version_info.minor}"] if request.names_frameworks else []
        given = same_as.resolver.target.python if same_as else request.python
        pythons = [given] if given else list(dict.fromkeys([*running, *_PYTHONS]))
        for python in pythons:
            try:
                selection = self._select(Target(architecture, python), same_as)
            except ConflictError as error:
                if not error.is_about_python:
                    raise
                conflicts.append(error)
                continue
            if conflicts and running:
                warn(f"These packages do not install on Python {pythons[0]}. Using {python}.")
            return selection
        raise conflicts[0]

    def _select(self, target: Target, same_as: Selection | None) -> Selection:
        request = self.request
        file = request.file if request.file and not lock_reader(request.file) else None
        resolver = Resolver(self.uv, target, file)
        if request.names_frameworks:
            frameworks = survey(request, self.runtime, resolver)
        else:
            needs = Needs(self.cuda_version.partition(".")[0])
            frameworks = Frameworks([*map(str, request.all_requirements)], {}, needs)
        catalog = self._catalog(frameworks.needs.major)

        archives = choose_archives(request, catalog, self.redistribs, target.architecture)
        usual = [name for name in archives if self.runtime.components[name].default]
        named = request.components or (usual if request.only_names_archives else ())
        wanted = catalog.closure([*frameworks.needs.components, *named])
        previous = request.previous_components(target.architecture)
        kept = {n: each for n, each in previous.items() if each[0].urls or not catalog.wheels(n)}
        components: dict[str, Sequence[Package | Pinned]] = {**kept, **archives}

        other, packages = same_as.components if same_as else {}, frameworks.packages
        # An architecture that is added to a lock gets the components of the others.
        inherited = (previous or other) if request.previous else {}
        from_wheels = {*wanted, *inherited} - {*components}
        if not request.only_names_archives or catalog.wheels(*from_wheels):
            old = {name: each for name, each in previous.items() if name in from_wheels}
            frameworks_decide = request.names_frameworks and not request.cuda
            release = catalog.major if frameworks_decide else self.cuda_version
            chooser = WheelChooser(request, catalog, resolver, frameworks, release, old, other)
            wheels, packages = chooser.choose(from_wheels)
            components = _keeping_unchanged(wheels, previous) | components
        used = catalog.closure({*wanted, *components})
        if catalog.plugin in components and not previous:
            used |= {*recipe().fixed}
        shipped = find_lock(shipped_versions()[0]).architectures[target.architecture]
        components = {name: shipped[name] for name in used & {*recipe().fixed}} | components

        if missing := sorted(wanted - components.keys()):
            raise GpuSandboxError(
                missing[0],
                f"has no wheel for CUDA {catalog.major}, nor an archive for {target.architecture}",
                "Name a list of NVIDIA's archives that has it with --redistrib.",
            )
        needs = dataclasses.replace(frameworks.needs, components=tuple(wanted))
        return Selection(resolver, needs, components, packages)

    def _catalog(self, major: str) -> Catalog:
        """The catalog of `major`, which the options must agree with."""
        known = {each.major: each for each in catalogs(self.runtime)}
        if major not in known:
            cause = f"is not a version of CUDA {' or '.join(known)}"
            raise GpuSandboxError(f"CUDA {self.cuda_version}", cause, "Choose one such as 13.0.")
        request = self.request
        options = {each.name: each.cuda_version for each in self.redistribs}
        options[f"--cuda {request.cuda}"] = request.cuda
        options["--update"] = request.previous.version if request.previous else ""
        for option, version in options.items():
            if version and version.partition(".")[0] != major:
                cause = f"is for CUDA {version}, but the other packages are for CUDA {major}"
                remedy = "Name builds for the same CUDA, or write a separate lock."
                raise GpuSandboxError(option, cause, remedy)
        return known[major]


def _keeping_unchanged(
    wheels: Mapping[str, Sequence[Pinned]], previous: Mapping[str, Sequence[Package]]
) -> dict[str, Sequence[Package | Pinned]]:
    """A component whose versions have not changed keeps its previous files."""
    found: dict[str, Sequence[Package | Pinned]] = {}
    for name, pinned in wheels.items():
        old = previous.get(name, ())
        unchanged = [(p.name, p.version) for p in old] == [(p.name, p.version) for p in pinned]
        found[name] = old if unchanged else pinned
    return found
