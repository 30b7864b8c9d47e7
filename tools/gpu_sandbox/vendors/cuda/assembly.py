"""Makes the sandbox that `cuda_sandbox` makes, without Bazel."""

import dataclasses
import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Protocol

from gpu_sandbox import elf
from gpu_sandbox.assembly import layout, native
from gpu_sandbox.assembly.gather import Gatherer, locked_sizes
from gpu_sandbox.assembly.layout import Part, Placed
from gpu_sandbox.assembly.unpack import SOURCE_ROLE, Unpacker
from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.files import copy_file, sha256_of
from gpu_sandbox.base.resources import apache_license
from gpu_sandbox.model import manifest
from gpu_sandbox.packages.local import LocalFiles
from gpu_sandbox.packages.lock import Package
from gpu_sandbox.packages.pip import Pip
from gpu_sandbox.spec.choice import Choice
from gpu_sandbox.spec.components import LOADER, OWN_COMPONENT, Component, load_runtime
from gpu_sandbox.vendors.cuda import zlib

_MODE = 0o555  # What Bazel gives its outputs.


class Progress(Protocol):
    """Told of each component, from several threads."""

    def start(self, name: str, size: int) -> None: ...
    def advance(self, name: str, count: int) -> None: ...
    def finish(self, name: str) -> None: ...


class _StoppedError(Exception):
    """Another component has failed, or the user has interrupted."""


def assemble(
    choice: Choice, root: Path, local_folders: Sequence[Path], progress: Progress
) -> manifest.Manifest:
    """Fill the empty folder `root`."""
    compiler = native.find_compiler()
    packages = [package for each in choice.components for package in choice.packages(each)]
    local = LocalFiles(local_folders, locked_sizes(packages))
    with tempfile.TemporaryDirectory(dir=root) as scratch:
        job = _Job(choice, root, Gatherer(local, Pip(), Path(scratch)), compiler, progress, Event())
        parts = [job.own_part(), *job.all_components()]
    listing = layout.describe(
        parts,
        runtime="cuda",
        runtime_version=choice.lock.version,
        architecture=choice.architecture,
        host_libraries=choice.host_libraries,
        has_tools=choice.tools,
    )
    (root / manifest.NAME).write_bytes(listing.to_bytes())
    (root / manifest.NAME).chmod(_MODE)
    return listing


@dataclass(frozen=True)
class _Job:
    choice: Choice
    root: Path
    gatherer: Gatherer
    compiler: Sequence[str]
    progress: Progress
    stopped: Event

    def own_part(self) -> Part:
        """Built first, so that a compiler that does not work is found out before any download."""
        runtime = load_runtime("cuda")
        shim, loader = f"lib/{runtime.shim}", f"lib/{LOADER}"
        (self.root / "lib").mkdir()
        native.build_own_files(runtime, self.compiler, self.root, units=("shim", "loader"))
        if (machine := elf.read(self.root / shim).machine) != self.choice.architecture:
            raise GpuSandboxError(
                self.compiler[0],
                f"compiles for {machine}, not {self.choice.architecture}",
                f"Name a cross compiler, as in CC={self.choice.architecture}-linux-gnu-gcc.",
            )
        files = {path: Placed(str(self.root / path), "runtime") for path in (shim, loader)}
        files |= self._apache_license(f"licenses/{OWN_COMPONENT}/LICENSE")
        return Part(OWN_COMPONENT, "", "Apache-2.0", files)

    def all_components(self) -> list[Part]:
        # The longest jobs start first, so that the cores finish together.
        order = sorted(
            self.choice.components, key=lambda each: (not each.sources, -self._size(each))
        )
        with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)) + 1, 8)) as pool:
            jobs = {each.name: pool.submit(self._staged, each) for each in order}
            try:
                for done in as_completed(jobs.values()):
                    done.result()
            except BaseException:
                self.stopped.set()
                pool.shutdown(cancel_futures=True)
                raise
        taken: set[str] = set()
        return [self._moved_in(jobs[each.name].result(), taken) for each in self.choice.components]

    def _size(self, component: Component) -> int:
        return sum(f.size for p in self.choice.packages(component) for f in p.files.values())

    def _advance(self, name: str) -> Callable[[int], None]:
        def advance(count: int) -> None:
            if self.stopped.is_set():
                raise _StoppedError
            self.progress.advance(name, count)

        return advance

    def _staged(self, component: Component) -> Part:
        """The component's files, in a folder of its own."""
        choice, runtime = self.choice, load_runtime("cuda")
        self.progress.start(component.name, self._size(component))
        stage = self.gatherer.scratch / component.name
        headers = choice.has_headers(component)
        unpacker = Unpacker(
            component, stage, choice.major, runtime.plugin, headers, self._advance(component.name)
        )
        packages = choice.packages(component)
        for package in packages:
            self.gatherer.gather(unpacker, package)
        for source in choice.sources_of(component):
            unpacker.add(source)
        unpacker.check_found(choice.sources_of(component) or [each.file for each in packages])

        dropped = (SOURCE_ROLE,) if choice.tools else (SOURCE_ROLE, "tool")
        files = {
            path: Placed(str(stage / path), entry.role, entry.sha256)
            for path, entry in unpacker.files.items()
            if entry.role not in dropped
        }
        files |= self._made(component, stage, packages)
        self.progress.finish(component.name)
        return Part(
            component.replaces or component.name,
            packages[0].version if packages else "unknown",
            component.license,
            files,
            tuple(manifest.Origin(p.name, p.version, p.file, p.sha256) for p in packages),
        )

    def _made(
        self, component: Component, stage: Path, packages: Sequence[Package]
    ) -> Mapping[str, Placed]:
        """The files that are not as they were published."""
        runtime = load_runtime("cuda")
        if component.sources:
            library = stage / "libz.so.1"
            zlib.build(self.compiler, stage / "src", library)
            return {f"lib/{library.name}": Placed(str(library), "runtime")}
        if not component.plugin:
            return {}
        edits, plugin = layout.plugin_edits(runtime), stage / runtime.plugin
        elf.apply(plugin, elf.Edits(**edits))
        made = {runtime.plugin: Placed(str(plugin), "runtime", sha256_of(plugin), edits)}
        if packages:  # Its wheel names the licence and does not carry it.
            made |= self._apache_license(f"licenses/{component.name}/LICENSE-Apache-2.0")
        return made

    def _apache_license(self, path: str) -> dict[str, Placed]:
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        copy_file(apache_license(), self.root / path, _MODE)
        return {path: Placed(str(self.root / path), "license")}

    def _moved_in(self, part: Part, taken: set[str]) -> Part:
        files = {}
        for path, placed in part.files.items():
            if path in taken and placed.role == "header":
                continue  # Components from one toolkit folder all bring its headers.
            if path in taken:
                cause = f"would come from {part.name} and from another component"
                raise GpuSandboxError(path, cause, "Leave one of them out.")
            taken.add(path)
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            os.rename(placed.source, self.root / path)
            files[path] = dataclasses.replace(placed, source=str(self.root / path))
        return dataclasses.replace(part, files=files)
