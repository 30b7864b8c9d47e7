"""Cuts a sandbox down to the whole files that a workload was seen to use."""

import dataclasses
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.files import sha256_of
from gpu_sandbox.elf.strip import strip
from gpu_sandbox.model import graph, manifest
from gpu_sandbox.model.manifest import Manifest
from gpu_sandbox.model.sandbox import Sandbox
from gpu_sandbox.ship import stand_ins, trace
from gpu_sandbox.spec import policy
from gpu_sandbox.spec.components import EXTRA_COMPONENT, OWN_COMPONENT
from gpu_sandbox.tree.place import MODE, place_file

# A trace shows which libraries were opened. It cannot be trusted for the compilers that a plugin
# uses, which do not run while their results are cached.
_FOLLOWED_EDGES = ("needed", "uses")


def plan(sandbox: Sandbox, trace_files: Sequence[Path]) -> Manifest:
    """The manifest of the files to keep: those traced, what they need, and their licences."""
    listed, files = sandbox.manifest, sandbox.files
    sandbox.check_manifest()
    always = {p for p in files if files[p].component in (OWN_COMPONENT, EXTRA_COMPONENT)}
    traced = trace.read(trace_files, sandbox)
    if traced.used | traced.loaded <= always:
        raise GpuSandboxError(
            ", ".join(map(str, trace_files)),
            "names no file of the GPU runtime, so nothing of it would be kept",
            "Trace a command that uses the GPU, on a machine that has one.",
        )
    loads = graph.build(sandbox)
    used = traced.used | always
    kept = _with_needs(loads, used | traced.loaded)
    uncalled = (kept - _with_needs(loads, used)) | (traced.loaded - used)
    replaced = stand_ins.choose(sandbox, loads, uncalled, kept - uncalled)
    components = {files[path].component for path in kept}
    kept |= {p for p in files if files[p].role == "license" and files[p].component in components}
    marked = {path: dataclasses.replace(files[path], edits=manifest.STAND_IN) for path in replaced}
    trimmed = tuple(sorted({*listed.trimmed, *files} - kept))
    return dataclasses.replace(listed, files=listed.files | marked, trimmed=trimmed).subset(kept)


def _with_needs(loads: graph.Graph, paths: set[str]) -> set[str]:
    return paths | {needed for path in paths for needed in loads.arrivals(path, _FOLLOWED_EDGES)}


def write(
    sandbox: Sandbox, planned: Manifest, root: Path, *, stripping: bool = True, link: bool
) -> Manifest:
    """Fill the empty folder `root`, by hard links if `link` is set, and return its manifest."""
    files, written = dict(planned.files), dict[str, Future[str]]()
    originals: dict[str, Future[str]] = {}
    # The plugin comes first, so that it is hashed while the rest is copied.
    with ThreadPoolExecutor() as pool:
        for path in sorted(files, key=lambda path: path != sandbox.runtime.plugin):
            source, target, entry = sandbox.directory / path, root / path, files[path]
            target.parent.mkdir(parents=True, exist_ok=True)
            component = sandbox.component_of(path)
            # Only a file that we edit anyway: a vendor's licence may forbid a change to the others.
            may_strip = stripping and component and path in component.sealed_by_edits
            if path == policy.POLICY_PATH:
                cut = (("trimmed", each) for each in planned.trimmed if each not in sandbox.trimmed)
                target.write_bytes(policy.copied_text(sandbox.directory) + policy.text_of(cut))
            elif entry.is_stand_in and path not in sandbox.stand_ins:
                target.write_bytes(stand_ins.build(sandbox, path))
            elif may_strip and strip(source, target):
                files[path] = dataclasses.replace(entry, edits=entry.edits | {"strip": True})
                originals[path] = pool.submit(sha256_of, source)
            else:
                place_file(source, target, link=link)
                continue
            target.chmod(MODE)
            written[path] = pool.submit(sha256_of, target)
    for path, original in originals.items():
        if original.result() != files[path].sha256:  # The new hash would hide the damage.
            cause = "has changed since the manifest was written"
            raise GpuSandboxError(
                sandbox.directory / path, cause, "Build or copy the sandbox again."
            )
    for path, sha256 in written.items():
        size = (root / path).stat().st_size
        files[path] = dataclasses.replace(files[path], size=size, sha256=sha256.result())
    listed = dataclasses.replace(planned, files=files)
    (root / manifest.NAME).write_bytes(listed.to_bytes())
    (root / manifest.NAME).chmod(MODE)
    return listed
