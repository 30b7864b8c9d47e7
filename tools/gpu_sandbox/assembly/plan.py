"""Decides every file of a sandbox and writes its manifest, for Bazel and `assemble` alike."""

import dataclasses
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gpu_sandbox import __version__
from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.files import sha256_of
from gpu_sandbox.base.resources import apache_license
from gpu_sandbox.launch.native import hook_files
from gpu_sandbox.model import manifest
from gpu_sandbox.model.manifest import ComponentEntry, FileEntry, Manifest, Origin
from gpu_sandbox.spec import names
from gpu_sandbox.spec.choice import Spec
from gpu_sandbox.spec.components import EXTRA_COMPONENT, OWN_COMPONENT
from gpu_sandbox.spec.policy import POLICY_PATH, policy_text, text_of
from gpu_sandbox.tree.walk import walk

UNKNOWN_VERSION = "unknown"


@dataclass(frozen=True)
class PartFile:
    """A file that is now at `source`. An empty `sha256` is worked out."""

    source: str
    role: str
    sha256: str = ""
    edits: dict[str, Any] = field(default_factory=dict)  # Those that were made, for the manifest.
    pending_edits: dict[str, Any] = field(default_factory=dict)  # Fields of `elf.Edits`.
    crc32: int | None = None  # Where it is known already.


@dataclass(frozen=True)
class Part:
    """The files of one component, by path in the sandbox."""

    name: str
    files: dict[str, PartFile]
    version: str = UNKNOWN_VERSION
    packages: tuple[Origin, ...] = ()


def extra_part(files: Sequence[tuple[str, PartFile]]) -> Part:
    """A user's own files or folders, each with its path in its package. Libraries go to `lib/`."""
    placed: dict[str, PartFile] = {}
    for path, file in files:
        source = Path(file.source)
        if source.is_dir():
            found = {f"{path}/{name}": PartFile(str(source / name), "") for name in walk(source)}
        else:
            found = {f"lib/{source.name}" if names.is_library(path) else path: file}
        for target, each in found.items():
            if placed.setdefault(target, each).source != each.source:
                raise _clash(target, placed[target].source, each.source)
            placed[target] = dataclasses.replace(each, role=names.role_by_path(target))
    return Part(EXTRA_COMPONENT, placed)


def plan(spec: Spec, parts: Sequence[Part], generated: Path) -> dict[str, str]:
    """Each path in the sandbox, to the file that goes there. New files are put in `generated`."""
    parts = [_wanted_files(spec, part) for part in parts]
    parts = [_with_generated_files(spec, part, generated) for part in parts if part.files]
    chosen: dict[str, tuple[Part, PartFile]] = {}
    for part in sorted(parts, key=lambda part: (part.name == EXTRA_COMPONENT, part.name)):
        for path, file in part.files.items():
            if path == manifest.NAME:
                raise _clash(path, "the sandbox's manifest", file.source)
            if path not in chosen:
                chosen[path] = part, file
            elif file.role != "header":  # Components from one toolkit folder all bring its headers.
                owner = chosen[path][0].name
                raise _clash(path, f"a file of {owner}", f"{file.source} of {part.name}")
    listing = write_generated(
        generated, manifest.NAME, _describe(spec, chosen).to_bytes(), "runtime"
    )
    return {path: file.source for path, (_, file) in chosen.items()} | {
        manifest.NAME: listing.source
    }


def _clash(path: str, first: str, second: str) -> GpuSandboxError:
    cause = f"{first} and {second} would both be {path} in the sandbox"
    return GpuSandboxError(path, cause, "Leave one of them out.")


def _wanted_files(spec: Spec, part: Part) -> Part:
    if part.name in (EXTRA_COMPONENT, OWN_COMPONENT):
        return part
    is_wanted = {"tool": spec.choice.tools, "header": part.name in spec.with_headers}
    files = {path: file for path, file in part.files.items() if is_wanted.get(file.role, True)}
    return dataclasses.replace(part, files=files)


def _with_generated_files(spec: Spec, part: Part, generated: Path) -> Part:
    files = {
        path: write_generated(generated, path, contents, role)
        for path, role, contents in _generated_files(spec, part)
    }
    return dataclasses.replace(part, files=part.files | files)


def _generated_files(spec: Spec, part: Part) -> Iterator[tuple[str, str, bytes]]:
    """The path, role and contents of each file that no package or compiler provides."""
    component = spec.runtime.components.get(part.name)
    if part.name == OWN_COMPONENT:
        yield f"licenses/{part.name}/LICENSE", "license", apache_license().read_bytes()
        installed = text_of(("installed", folder) for folder in spec.installed)
        yield POLICY_PATH, "runtime", policy_text(spec.runtime, spec.seal) + installed
        yield from ((path, "runtime", file.read_bytes()) for path, file in hook_files().items())
    if component and component.lacks_apache_license and part.packages:
        yield f"licenses/{part.name}/LICENSE-Apache-2.0", "license", apache_license().read_bytes()
    if component and spec.runtime.link_dir and component.headers and part.name in spec.with_headers:
        yield from link_scripts(part, spec.runtime.link_dir)


def link_scripts(part: Part, folder: str) -> Iterator[tuple[str, str, bytes]]:
    """`-lcublas` needs a libcublas.so. A sandbox has no links, so a linker script stands in."""
    for path in sorted(filter(names.is_bundled_library, part.files)):  # The newest wins.
        script = f'INPUT("{posixpath.relpath(path, folder)}")\n'.encode()
        yield f"{folder}/{names.stem(path)}.so", "header", script


def write_generated(generated: Path, path: str, contents: bytes, role: str) -> PartFile:
    (generated / path).parent.mkdir(parents=True, exist_ok=True)
    (generated / path).write_bytes(contents)
    return PartFile(str(generated / path), role)


def _describe(spec: Spec, chosen: Mapping[str, tuple[Part, PartFile]]) -> Manifest:
    runtime = spec.runtime
    components: dict[str, ComponentEntry] = {}
    files = {}
    for path, (part, file) in chosen.items():
        if part.name == OWN_COMPONENT:
            entry = ComponentEntry(__version__, "Apache-2.0")
        else:
            known = runtime.components.get(part.name)
            license = known.license if known else "NOASSERTION"
            entry = ComponentEntry(part.version, license, part.packages)
        components[part.name] = entry
        source = Path(file.source)
        size, sha256 = source.stat().st_size, file.sha256 or sha256_of(source)
        files[path] = FileEntry(part.name, entry.version, file.role, size, sha256, file.edits)
    # Where no lock states a version, the runtime goes by that of its main library's component.
    main = runtime.owner(runtime.versioned_by[0])
    main_version = components[main.name].version if main and main.name in components else ""
    return Manifest(
        runtime=runtime.name,
        runtime_version=spec.version or main_version or UNKNOWN_VERSION,
        architecture=spec.choice.architecture,
        components=components,
        files=files,
        host_libraries=spec.choice.host_libraries,
        has_tools=spec.choice.tools,
        seal=spec.seal,
        definition=runtime,
    )
