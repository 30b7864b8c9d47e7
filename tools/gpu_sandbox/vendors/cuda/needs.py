"""Works out which of CUDA's wheels a program needs: declared, linked, named, or known to us."""

import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from gpu_sandbox.base import records
from gpu_sandbox.base.errors import warn
from gpu_sandbox.base.resources import load_data
from gpu_sandbox.program.pins import TOOLKIT, Pin, allows
from gpu_sandbox.program.reader import Binary, Program
from gpu_sandbox.spec.components import Runtime
from gpu_sandbox.spec.locks import find_lock, shipped_versions
from gpu_sandbox.spec.names import is_bundled_library, stem
from gpu_sandbox.vendors.cuda.catalog import Catalog, catalogs, recipe

# Where a package that links to CUDA and requires none lists what else it opens, as ONNX Runtime.
_USUAL_EXTRAS = "cuda", "cudnn"


@dataclass(frozen=True)
class Framework:
    """A row of frameworks.bzl. It stands in for what the package's binaries link to and name."""

    reason: str
    major: str = ""  # By default, that of the program's other packages.
    components: tuple[str, ...] = ()
    extra: str = ""  # The extra behind which it declares what it cannot do without.
    headers: bool = False
    only_alone: bool = False  # The row counts only if no other package uses CUDA.
    covers: tuple[str, ...] = ()  # Packages whose rows do not count, where it requires them.


@dataclass(frozen=True)
class Needs:
    """`wheels` has each component's wheels: those of `major`, and then any of another CUDA."""

    major: str
    wheels: dict[str, tuple[str, ...]] = field(default_factory=dict)
    headers: bool = False
    pins: tuple[Pin, ...] = ()  # The program's requirements on those wheels.
    release: str = ""  # Such as 13.0, where the program's own wheels show it.


@functools.cache
def frameworks() -> dict[str, Framework]:
    """The rows of frameworks.bzl, by package."""
    rows = load_data("cuda/frameworks.bzl")["FRAMEWORKS"]
    return {name: records.convert(Framework, row) for name, row in rows.items()}


@functools.cache
def shipped_libraries() -> dict[str, dict[str, str]]:
    """For each major version, the sonames that its shipped locks have, with their components."""
    found: dict[str, dict[str, str]] = {}
    for version in shipped_versions():
        for name, packages in find_lock(version).architectures["x86_64"].items():
            paths = filter(is_bundled_library, (path for each in packages for path in each.files))
            if name != "nccl_for_ep":
                found.setdefault(version[:2], {}).update({path[4:]: name for path in paths})
    return found


def _majors_of(soname: str) -> list[str]:
    """The CUDA that a soname shows. libcudnn.so.9 is the same in both, and shows none."""
    majors = [major for major, sonames in shipped_libraries().items() if soname in sonames]
    return majors if len(majors) == 1 else []


def has_own_sonames(component: str) -> bool:
    """Whether two CUDAs' builds of `component` can lie side by side."""
    rows = (row for sonames in shipped_libraries().values() for row in sonames.items())
    return any(owner == component and _majors_of(soname) for soname, owner in rows)


def needs_of(program: Program, runtime: Runtime, default_major: str) -> Needs | None:
    """None if nothing in the program uses CUDA."""
    survey = _Survey(program, runtime)
    survey.add_declared()
    survey.add_linked()
    survey.add_rows(default_major)
    return survey.result() if any(survey.wheels.values()) else None


class _Survey:
    """Collects the wheels that are needed of each major version."""

    def __init__(self, program: Program, runtime: Runtime) -> None:
        self.program, self.runtime = program, runtime
        self.catalogs = {each.major: each for each in catalogs(runtime)}
        self.wheels: dict[str, set[str]] = {major: set() for major in self.catalogs}
        self.all_wheels = {w for each in self.catalogs.values() for w in each.code_wheels}
        self.pins: list[Pin] = []
        self.headers = False
        self.declaring: set[str] = set()  # The packages that require some of the wheels.
        self.named: set[str] = set()  # The components that rows name.

    @property
    def major(self) -> str:
        """The newest CUDA that is needed. A package may bring another's NCCL and nothing else."""
        used = [major for major, wheels in self.wheels.items() if wheels]
        own = [major for major in used if any(map(has_own_sonames, self._components(major)))]
        return max(own or used, default="")

    def _components(self, major: str) -> set[str]:
        owners = self.catalogs[major].code_wheels
        return {owners[wheel] for wheel in self.wheels[major] if wheel in owners}

    def _add_wheels(self, wheels: Iterable[str]) -> bool:
        found = self.all_wheels & {*wheels}
        for major, catalog in self.catalogs.items():
            self.wheels[major] |= found & catalog.code_wheels.keys()
        return bool(found)

    def _add_pins(self, pins: Iterable[Pin]) -> bool:
        """Whether any of them is on CUDA."""
        is_cuda = False
        for pin in pins:
            wheels = [pin.wheel]
            if pin.wheel == TOOLKIT:
                fitting = [c for c in self.catalogs.values() if _may_be(pin.specifier, c.major)]
                wheels = fitting[-1].wheels_of_extras(pin.extras) if fitting else []
            is_cuda |= self._add_wheels(wheels)
            self.pins.append(pin)
        return is_cuda

    def add_declared(self) -> None:
        self._add_wheels(self.program.packages)
        for name in self.program.packages.keys() - self.all_wheels:
            if self._add_pins(self.program.pins(name)):
                self.declaring.add(name)

    def add_linked(self) -> None:
        known, declared = {*self.all_wheels, *frameworks()}, self.major
        by_owner: dict[str, list[Binary]] = {}
        for binary in self.program.binaries:
            if binary.package not in known and not self.runtime.is_sealed(binary.file.name):
                by_owner.setdefault(self.program.owner(binary), []).append(binary)
        for binaries in by_owner.values():
            self._add_binaries(binaries, declared)

    def _add_binaries(self, binaries: list[Binary], declared: str) -> None:
        """A package with files for several CUDAs, as bitsandbytes is, needs only one of them."""
        files = [(self._linked(binary), self._named(binary)) for binary in binaries]
        sonames = {name for linked, named in files for name in (*linked, *named)}
        majors = {major for name in sonames for major in _majors_of(name)}
        major = declared if declared in majors else max(majors, default=declared)
        major = major or shipped_versions()[0][:2]
        offered = shipped_libraries()[major]
        stems = {*map(stem, offered)}
        for linked, named in files:
            # A file that links to another version will not be loaded.
            if all(name in offered for name in linked if stem(name) in stems):
                names = (name for name in (*linked, *named) if name in offered)
                self._add_components(major, map(offered.__getitem__, names))
        name = binaries[0].package
        if name and name not in self.declaring and major in majors:
            for extra in _USUAL_EXTRAS:
                self._add_pins(self.program.pins(name, extra))

    def _linked(self, binary: Binary) -> list[str]:
        linked = [name for name in binary.facts.needed if self.runtime.is_sealed(name)]
        # A package's private copy of cuDNN is only the part that opens the others.
        copy = re.fullmatch(r"(libcudnn)-\w+(\.so\.\d+).*", binary.file.name)
        return [*linked, copy[1] + copy[2]] if copy else linked

    def _named(self, binary: Binary) -> list[str]:
        """A package that declares its CUDA names more than it needs."""
        return [] if binary.package in self.declaring else [*filter(_majors_of, binary.named)]

    def _add_components(self, major: str, components: Iterable[str]) -> None:
        self.wheels[major] |= {*self.catalogs[major].wheels(*components)}

    def add_rows(self, default_major: str) -> None:
        rows = [(name, row) for name, row in frameworks().items() if name in self.program.packages]
        covered = {
            p.wheel for n, row in rows for p in self.program.pins(n) if p.wheel in row.covers
        }
        for name, row in sorted(rows, key=lambda each: (each[1].only_alone, not each[1].major)):
            if name in covered or (row.only_alone and self.major):
                continue
            major = row.major or self.major or default_major
            if row.extra:
                self._add_pins(self.program.pins(name, row.extra.format(major=major)))
            self._add_components(major, row.components)
            absent = {name for name in row.components if not self.catalogs[major].wheels(name)}
            self.named |= {*row.components} - absent
            if absent:
                warn(f"{name} needs {min(absent)}, which no CUDA {major} wheel has. {row.reason}")
            self.headers |= row.headers

    def result(self) -> Needs:
        major = self.major
        wheels = self._by_component(self.catalogs[major], self.headers)
        for other in self.catalogs.keys() - {major}:
            for name, more in self._by_component(self.catalogs[other], headers=False).items():
                if name not in wheels or has_own_sonames(name):
                    wheels[name] = (*wheels.get(name, ()), *more)
        needed = {TOOLKIT, *(wheel for each in wheels.values() for wheel in each)}
        pins = tuple(dict.fromkeys(pin for pin in self.pins if pin.wheel in needed))
        # Their versions start with that of the release.
        shown_by = self.catalogs[major].wheels(*recipe().follow_release)
        versions = [
            self.program.packages[w].version for w in shown_by if w in self.program.packages
        ]
        release = ".".join(versions[0].split(".")[:2]) if versions else ""
        return Needs(major, wheels, self.headers, pins, release)

    def _by_component(self, catalog: Catalog, headers: bool) -> dict[str, tuple[str, ...]]:
        """A component that nothing requires whole keeps to the wheels that were asked for."""
        asked, is_main = self._components(catalog.major), catalog.major == self.major
        if is_main:
            is_mixed = sum(map(bool, self.wheels.values())) > 1
            asked |= {*self.named, *([recipe().versioned_by] if is_mixed or headers else ())}
        closure = catalog.closure(asked, headers=headers)
        required = {each for name in closure for each in self.runtime.components[name].requires}
        partial, asked_for = self._components(catalog.major) - required, self.wheels[catalog.major]
        return {
            name: tuple(w for w in catalog.wheels(name) if name not in partial or w in asked_for)
            for name in sorted(closure)
        }


def _may_be(specifier: str, major: str) -> bool:
    return any(allows(specifier, f"{major}.{a}.{b}") for a in range(12) for b in range(6))
