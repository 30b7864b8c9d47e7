"""Gets ROCm's files for `assemble`, and prunes their kernels for it and for Bazel."""

import dataclasses
import glob
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gpu_sandbox.assembly.build import Progress, Sources
from gpu_sandbox.assembly.plan import Part, PartFile
from gpu_sandbox.base.errors import GpuSandboxError, warn
from gpu_sandbox.base.files import sha256_of
from gpu_sandbox.base.resources import runtimes_dir
from gpu_sandbox.packages import deb_apt, deb_lock
from gpu_sandbox.spec.choice import Choice, Offer, Spec, resolve
from gpu_sandbox.spec.components import load_runtime
from gpu_sandbox.vendors.rocm import compression, kernels, prune, targets, tensile
from gpu_sandbox.vendors.rocm.unpack import unpack, with_suite


@dataclass(frozen=True)
class Supplier:
    """The user's trees and packages, and then the Debian packages of `lock`."""

    spec: Spec
    lock: deb_lock.Lock | None
    sources: Sources

    def parts(self, scratch: Path, progress: Progress) -> list[Part]:
        """Unpack everything. Which components there are shows only then."""
        sources, runtime = self.sources, self.spec.runtime
        paths = [Path(path).expanduser() for path in sources.supplied]
        locked = self.lock.packages if self.lock else ()
        progress.expect(len(locked))
        for package in locked:
            progress.start(package.name, 0)
            paths.append(self._fetch(package, scratch / "downloads"))
            progress.advance(package.name, paths[-1].stat().st_size)
            progress.finish(package.name)
        found, _ = unpack(paths, scratch / "unpacked", sources.data, sources.exclude)
        parts = {each.name: found[each.name] for each in self.spec.components if each.name in found}
        if sources.plugin:
            name = runtime.owner_of_path(runtime.plugin)
            file = PartFile(str(sources.plugin), "runtime", pending_edits=runtime.sealing_edits)
            parts[name] = Part(name, {runtime.plugin: file})
        return [with_suite(part, self.lock) for part in parts.values()]

    def _fetch(self, package: deb_lock.Package, downloads: Path) -> Path:
        for folder in self.sources.local_folders:
            for path in folder.rglob(f"{glob.escape(package.name)}_*.deb"):
                if sha256_of(path) == package.sha256:
                    return path
        return deb_apt.download(package, downloads, [*self.sources.mirrors, *deb_apt.mirrors()])


def supplier(choice: Choice, sources: Sources) -> Supplier:
    """Check the choice. With no source of the user's, the shipped lock is used."""
    if sources.version or sources.program:
        flag = "--cuda" if sources.version else "--program"
        raise GpuSandboxError(flag, "does not apply to ROCm", "Name a lock with --lock.")
    if choice.components is not None:
        cause = "does not apply to ROCm, whose sandbox takes all that its source has"
        raise GpuSandboxError("--components", cause, "Leave components out with --without.")
    for path in (*sources.local_folders, *filter(None, [sources.plugin])):
        if not path.exists():
            raise GpuSandboxError(path, "does not exist", "Check the path.")
    targets.parse_list(choice.gpu_targets)
    runtime = load_runtime("rocm")
    everything = tuple(runtime.components)
    spec = resolve(runtime, Offer("", everything, everything, headers=True), choice)
    lock = sources.lock or (not sources.supplied and runtimes_dir() / "rocm/debian.lock.json")
    return Supplier(spec, deb_lock.read(lock) if lock else None, sources)


def adapt(spec: Spec, parts: Sequence[Part], folder: Path) -> Sequence[Part]:
    """The parts with only the kernels of the chosen GPUs, compressed if that was chosen."""
    gpus = targets.parse_list(spec.choice.gpu_targets)
    parts, generated = _with_folders_listed(parts)
    if not gpus and not spec.choice.compress and not generated:
        return parts
    # One plan for all, since a GPU that one library lacks is no error while another has it.
    files = {p: file for part in parts for p, file in part.files.items() if file.role == "runtime"}
    data = {path: Path(file.source) for path, file in files.items()}
    plan = kernels.plan(
        data,
        gpus,
        "the ROCm of this sandbox",
        compress=spec.choice.compress,
        also_compress=generated if generated and compression.is_readable(data) else (),
    )
    for note in plan.notes:
        warn(f"note: {note}")
    rewritten = {}
    for path, edits in prune.edits_made(plan, {}, gpus).items():
        prune.write_file(data[path], folder / path, plan.rewritten[path])
        rewritten[path] = PartFile(str(folder / path), "runtime", edits=files[path].edits | edits)
    return [
        dataclasses.replace(
            part,
            files={p: rewritten.get(p, f) for p, f in part.files.items() if p not in plan.dropped},
        )
        for part in parts
    ]


def _with_folders_listed(parts: Sequence[Part]) -> tuple[list[Part], set[str]]:
    """Bazel gives a `tensile_library` as one folder. Returns the paths of its files too."""
    listed, generated = [], set[str]()
    for part in parts:
        files = dict(part.files)
        if whole := files.pop(tensile.ROCBLAS_FOLDER, None):
            for source in sorted(Path(whole.source).iterdir()):
                path = f"{tensile.ROCBLAS_FOLDER}/{source.name}"
                files[path] = dataclasses.replace(whole, source=str(source))
                generated.add(path)
        listed.append(dataclasses.replace(part, files=files))
    return listed, generated
