"""Gets CUDA's components for `assemble`: from a lock, or from the user's folders and archives."""

import dataclasses
import functools
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from pathlib import Path

from gpu_sandbox.assembly import store
from gpu_sandbox.assembly.build import Progress, Sources, make_pending_edits
from gpu_sandbox.assembly.gather import Gatherer, locked_sizes
from gpu_sandbox.assembly.plan import UNKNOWN_VERSION, Part, PartFile, link_scripts, write_generated
from gpu_sandbox.assembly.unpack import Unpacker, check_version
from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.resources import source_fingerprint
from gpu_sandbox.base.signals import stopping_threads
from gpu_sandbox.launch import native
from gpu_sandbox.model.manifest import Origin
from gpu_sandbox.packages.download import Downloader
from gpu_sandbox.packages.local import LocalFiles
from gpu_sandbox.packages.lock import Package
from gpu_sandbox.program.pins import Metadata
from gpu_sandbox.spec.choice import Choice, Offer, Spec, check_names, resolve
from gpu_sandbox.spec.components import Component, load_runtime
from gpu_sandbox.spec.locks import find_lock, shipped_versions
from gpu_sandbox.spec.names import is_library
from gpu_sandbox.vendors.cuda import installed, zlib

_STUBS = "lib/stubs"


@dataclass(frozen=True)
class Supplier:
    """A component comes from `supplied` if that has it, and otherwise from `locked`."""

    spec: Spec
    locked: dict[str, tuple[Package, ...]]
    supplied: dict[str, list[Path]]
    sources: Sources
    installed: dict[str, list[Metadata]] = field(default_factory=dict)  # In the program.

    def packages(self, component: Component) -> Sequence[Package]:
        """The locked packages that a component comes from, if it does."""
        return () if component.name in self.supplied else self.locked.get(component.name, ())

    def parts(self, scratch: Path, progress: Progress) -> list[Part]:
        """Unpack the components side by side, each into a folder of its own."""
        packages = [package for each in self.spec.components for package in self.packages(each)]
        scratch.mkdir()
        gatherer = Gatherer(
            LocalFiles(self.sources.local_folders, locked_sizes(packages)), Downloader(), scratch
        )
        # The longest jobs start first, so that the cores finish together.
        order = sorted(self.spec.components, key=lambda each: (not each.sources, -self._size(each)))
        progress.expect(sum(map(self._takes_time, order)))
        source_fingerprint()  # Once, and not in each thread.
        with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)) + 1, 8)) as pool:
            jobs = [pool.submit(self._part, each, gatherer, progress) for each in order]
            try:
                parts = [job.result() for job in as_completed(jobs)]
            except BaseException:
                with stopping_threads():
                    pool.shutdown(cancel_futures=True)
                raise
        if not (self.sources.program and self.installed):
            return parts
        return installed.with_other_libraries(
            parts,
            self.sources.program,
            self.spec.runtime,
            scratch,
            only_used=not self.sources.in_place,
        )

    def _takes_time(self, component: Component) -> bool:
        return bool(self.packages(component)) or not self.sources.in_place

    def _size(self, component: Component) -> int:
        return sum(f.size for package in self.packages(component) for f in package.files.values())

    def _part(self, component: Component, gatherer: Gatherer, progress: Progress) -> Part:
        """The files of the sandbox's own CUDA win over those of another that lies beside it."""
        if self._takes_time(component):
            progress.start(component.name, self._size(component))
        major, origins = self.spec.version.partition(".")[0], list[Origin]()
        files: store.Files = {}
        steps = [self._installed_part(component, gatherer.scratch / "installed")]
        if self.packages(component) or component.name in self.supplied:
            steps.append(self._fetched_part(component, gatherer, progress))
        steps.sort(
            key=lambda step: any(component.is_for_another(major, o.name) for o in step[1][:1])
        )
        for more, its_origins in steps:
            is_beside = files and component.is_for_another(major, its_origins[0].name)
            files = {p: f for p, f in more.items() if not is_beside or is_library(p)} | files
            origins += its_origins
        if self._takes_time(component):
            if not self.packages(component):
                progress.advance(
                    component.name, sum(os.stat(f.source).st_size for f in files.values())
                )
            progress.finish(component.name)
        version = origins[0].version if origins else UNKNOWN_VERSION
        return Part(component.manifest_name, files, version, tuple(origins))

    def _unpacker(self, component: Component, scratch: Path) -> Unpacker:
        headers = component.manifest_name in self.spec.with_headers
        major = self.spec.version.partition(".")[0]
        return Unpacker(component, scratch / component.name, major, headers)

    def _installed_part(
        self, component: Component, scratch: Path
    ) -> tuple[store.Files, list[Origin]]:
        unpacker, program = self._unpacker(component, scratch), self.sources.program
        packages = (
            self.installed.get(component.name, []) if component.name not in self.supplied else []
        )
        for package in packages:
            installed.add_package(unpacker, package, trusts_record=self.sources.in_place)
        origins = [installed.origin_of(each, program) for each in packages if program]
        return unpacker.part("", (), self.spec.runtime.sealing_edits).files, origins

    def _fetched_part(
        self, component: Component, gatherer: Gatherer, progress: Progress
    ) -> tuple[store.Files, list[Origin]]:
        unpacker, packages = self._unpacker(component, gatherer.scratch), self.packages(component)
        if packages:
            unpacker.on_progress = functools.partial(progress.advance, component.name)
        origins = [Origin(p.name, p.version, p.file, p.sha256, p.pinned) for p in packages]
        architecture, folder = self.spec.choice.architecture, unpacker.root
        if component.sources and (carried := zlib.prebuilt(packages, architecture)):
            return carried, origins
        compiler = native.find_compiler() if component.sources else []

        def make() -> store.Files:
            supplied = self.supplied.get(component.name, [])
            for package in packages:
                gatherer.gather(unpacker, package)
            for source in supplied:
                unpacker.add(source)
            if not self.installed.get(component.name):
                unpacker.check_found(supplied or [package.file for package in packages])
            part = unpacker.part(UNKNOWN_VERSION, (), self.spec.runtime.sealing_edits)
            if component.sources:
                part.files["lib/libz.so.1"] = PartFile(str(zlib.build(compiler, folder)), "runtime")
            return make_pending_edits(part, folder).files

        if not packages:  # No hash vouches for a user's own folder or archive.
            return make(), origins
        inputs = [component, packages, unpacker.major, unpacker.headers, architecture, compiler]
        label = f"{component.name} {packages[0].version}"
        files = store.cached(label, inputs, folder, make, link=self.sources.link)
        if not unpacker.files:
            unpacker.on_progress(sum(os.path.getsize(file.source) for file in files.values()))
        return files, origins


def supplier(choice: Choice, sources: Sources) -> Supplier:
    """Check the choice against the lock and the user's sources."""
    if choice.gpu_targets or choice.compress or sources.data or sources.exclude or sources.mirrors:
        flags = "--gpu-targets, --compress, --data, --exclude and --mirror"
        raise GpuSandboxError(flags, "only apply to ROCm", "Add --runtime rocm, or leave them out.")
    present: dict[str, list[Metadata]] = {}
    if sources.program and not (sources.lock or sources.version):
        lock, present = installed.lock_for(sources.program, choice)
    else:
        lock = find_lock(sources.lock or sources.version or shipped_versions()[0])
        lock = installed.narrowed_to(sources.program, lock) if sources.program else lock
    runtime = load_runtime("cuda").with_declared(lock.declared, str(sources.lock))
    supplied = _parse_sources(sources.supplied)
    if sources.plugin:
        supplied.setdefault(runtime.owner_of_path(runtime.plugin), []).append(sources.plugin)
    check_names(runtime, supplied)
    offer = Offer.of(lock, [*supplied, *present])
    locked = lock.architectures.get(choice.architecture, {})
    if choice.components is None or sources.program:
        # A lock may have a component for one architecture only.
        elsewhere = {*offer.available} - {*locked, *present} if locked else set()
        usual = [name for name in offer.default_components(runtime) if name not in elsewhere]
        listed = (*usual, *supplied, *(choice.components or ()))
        choice = dataclasses.replace(choice, components=listed)
    spec = resolve(runtime, offer, choice)
    if sources.in_place and sources.program:
        spec = installed.in_place(spec, sources.program, present)
    result = Supplier(spec, locked, supplied, sources, present)
    _check_each_has_a_source(result)
    return result


def _parse_sources(texts: Sequence[str]) -> dict[str, list[Path]]:
    supplied: dict[str, list[Path]] = {}
    for text in texts:
        name, _, path = text.partition("=")
        if not path:
            remedy = "Write it as in --source cudnn=/opt/cudnn."
            raise GpuSandboxError(f"--source {text}", "is not COMPONENT=PATH", remedy)
        supplied.setdefault(name, []).append(Path(path).expanduser())
    return supplied


def _check_each_has_a_source(supplier: Supplier) -> None:
    spec = supplier.spec
    chosen = [each.name for each in spec.components]
    for name, paths in supplier.supplied.items():
        if name not in chosen:
            cause = f"is given for {name}, which this sandbox does not hold"
            raise GpuSandboxError(paths[0], cause, f"It holds {', '.join(chosen)}.")
        if absent := [path for path in paths if not path.exists()]:
            raise GpuSandboxError(absent[0], "does not exist", "Check the path.")
    for component in spec.components:
        if packages := supplier.packages(component):
            check_version(component, packages[0].version)
        elif component.name not in supplier.supplied | supplier.installed:
            raise GpuSandboxError(
                component.name,
                f"is not in the lock of CUDA {spec.version} for {spec.choice.architecture}",
                f"Name a folder or archive with --source {component.name}=PATH,"
                " or choose another lock.",
            )


def adapt(spec: Spec, parts: Sequence[Part], folder: Path) -> Sequence[Part]:
    """NVIDIA's files go in as they are.

    Newer wheels' nvcc looks for libraries only in `lib/stubs` and `lib`. The second is for loading,
    so the first gets what `lib64` has.
    """
    profiles = (part.files.get("bin/nvcc.profile") for part in parts if spec.choice.tools)
    if not any(f"$(TOP)/{_STUBS}" in Path(each.source).read_text() for each in profiles if each):
        return parts

    def with_stubs(part: Part) -> Part:
        static = {p: f for p, f in part.files.items() if p.startswith(f"{spec.runtime.link_dir}/")}
        more = {f"{_STUBS}/{Path(path).name}": file for path, file in static.items()}
        for path, role, script in link_scripts(part, _STUBS):
            more[path] = write_generated(folder, path, script, role)
        return dataclasses.replace(part, files=part.files | more)

    return [with_stubs(part) if part.name in spec.with_headers else part for part in parts]
