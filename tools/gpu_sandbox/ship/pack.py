"""Divides a sandbox and a program into the layers of a container image, and writes them."""

import dataclasses
import hashlib
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.model import manifest, size_limit
from gpu_sandbox.model.manifest import FileEntry
from gpu_sandbox.model.sandbox import Sandbox, by_component
from gpu_sandbox.program.reader import Program
from gpu_sandbox.ship.compress import write_compressed
from gpu_sandbox.ship.program_layer import Packer
from gpu_sandbox.ship.replaced import Replaced
from gpu_sandbox.ship.tar import FOLDER, Member, folders_of, tar_chunks
from gpu_sandbox.spec import policy
from gpu_sandbox.spec.components import OWN_COMPONENT

# In the order that their layers stack. Licences go with the files that they cover.
ROLES = ("runtime", "tool", "header")
SPLITS = ("none", "component", "role")
# Never the root: there `lib/` would take the place of the base image's link to `usr/lib`.
PREFIX = "opt/gpu-sandbox"
WHOLE, MANIFEST_LAYER, PROGRAM = "sandbox", "manifest", "program"
MAX_THREADS = 8

Files = dict[str, FileEntry]


@dataclass(frozen=True)
class Layer:
    """One tar: files of the sandbox, the manifest that goes in with them, and a program's files."""

    name: str
    files: Files
    manifest: bytes | None = None
    program: dict[str, Member] = field(default_factory=dict)

    def count(self) -> int:
        """How many files it has."""
        of_program = sum(each is not FOLDER for each in self.program.values())
        return len(self.files) + bool(self.manifest) + of_program


def plan(
    sandbox: Sandbox,
    roles: Collection[str],
    split: str,
    max_size: str = "",
    programs: Sequence[Layer] = (),
) -> list[Layer]:
    """The layers that hold the files of `roles`, and then `programs`, lowest first."""
    sandbox.check_manifest()
    _check_roles(sandbox, roles)
    files = _select(sandbox, roles)
    if not files:
        cause = f"has no {' or '.join(roles)} files"
        raise GpuSandboxError(sandbox.directory, cause, "Choose other roles.")
    members = {name: member for layer in programs for name, member in layer.program.items()}
    if max_size:
        sizes = {path: entry.size for path, entry in files.items()}
        sizes |= {f"/{name}": member.size() for name, member in members.items()}
        size_limit.check_sizes(str(sandbox.directory), sizes, max_size)
    if split == "none":
        return [Layer(WHOLE, files, _manifest(sandbox, roles), members)]
    layers = [*_split(sandbox, files, roles, split), *programs]
    names = [layer.name for layer in layers]
    for name in (name for name in names if "/" in name or names.count(name) > 1):
        raise GpuSandboxError(name, "cannot be the name of a layer", "Rename the component.")
    return layers


def program_layers(
    sandbox: Sandbox, roles: Collection[str], program: Program, prefix: str, out: Path
) -> list[Layer]:
    """A layer for each path of `program`. The output `out` may be inside one."""
    if sandbox.manifest.seal != "process" or "runtime" not in roles:
        raise GpuSandboxError(
            sandbox.directory,
            "cannot replace a program's libraries without the process seal and the role runtime",
            "Assemble it with `--seal process`, and pack that role.",
        )
    replaced = Replaced(sandbox, _select(sandbox, roles), program)
    place, skipped = Path("/", clean_prefix(prefix)), [Path(os.path.abspath(out))]
    packer = Packer(program.roots, sandbox.directory, place, replaced, skipped)
    return [
        Layer(f"{PROGRAM}-{number}" if number > 1 else PROGRAM, {}, None, packer.members(root))
        for number, root in enumerate(program.roots, 1)
    ]


def _split(sandbox: Sandbox, files: Files, roles: Collection[str], split: str) -> list[Layer]:
    if split == "component":
        return _per_component(sandbox, files, _manifest(sandbox, roles))
    # Each manifest covers its layer and those below, so an image may stop at any of them.
    chosen = [role for role in ROLES if role in roles]
    return [
        Layer(role, own, _manifest(sandbox, chosen[: position + 1]))
        for position, role in enumerate(chosen)
        if (own := _select(sandbox, [role]))
    ]


def _check_roles(sandbox: Sandbox, roles: Collection[str]) -> None:
    if not roles or not set(roles) <= set(ROLES):
        raise GpuSandboxError(
            f"roles {','.join(roles)!r}",
            "is not a list of roles",
            f"Choose from {', '.join(ROLES)}.",
        )
    if "runtime" in roles and set(roles) != set(ROLES):
        for name in by_component(sandbox.files):
            component = sandbox.runtime.components.get(name)
            if component and component.runtime_headers:
                cause = "compiles at run time, so it needs the tools and the headers"
                raise GpuSandboxError(name, cause, "Pack every role, or leave the component out.")


def _select(sandbox: Sandbox, roles: Collection[str]) -> Files:
    chosen: Files = {}
    for name, files in by_component(sandbox.files).items():
        held = {entry.role for entry in files.values()} - {"license"}
        if name == OWN_COMPONENT or not held:  # The launcher is no tool, though it is in bin/.
            chosen |= files if "runtime" in roles else {}
        elif held & set(roles):
            chosen |= {p: e for p, e in files.items() if e.role == "license" or e.role in roles}
    return chosen


def _manifest(sandbox: Sandbox, roles: Collection[str]) -> bytes | None:
    """The manifest of a sandbox that has only `roles`. Without runtime files it is no sandbox."""
    if "runtime" not in roles:
        return None
    listed = sandbox.manifest.subset(_select(sandbox, roles))
    if entry := listed.files.get(policy.POLICY_PATH):
        text = policy.copied_text(sandbox.directory)
        if len(text) != entry.size:
            sha256 = hashlib.sha256(text).hexdigest()
            listed.files[policy.POLICY_PATH] = dataclasses.replace(
                entry, size=len(text), sha256=sha256
            )
    return dataclasses.replace(listed, has_tools=listed.has_tools and "tool" in roles).to_bytes()


def _per_component(sandbox: Sandbox, files: Files, listing: bytes | None) -> list[Layer]:
    groups = by_component(files)
    # An engine unpacks every layer above a changed one again, so what changes most goes on top.
    # `SandboxInfo.components` is in this order too.
    plugins = {name for name, each in sandbox.components.items() if each.sealed_by_edits}
    order = sorted(groups, key=lambda name: (name in plugins, name == OWN_COMPONENT))
    layers = [Layer(name, groups[name]) for name in order]
    return [*layers, Layer(MANIFEST_LAYER, {}, listing)] if listing else layers


def clean_prefix(prefix: str) -> str:
    """`/opt/x/` as `opt/x/`, ready to stand before a path; the root is the empty string."""
    parts = [part for part in prefix.split("/") if part not in ("", ".")]
    if ".." in parts or "\0" in prefix:
        raise GpuSandboxError(
            f"prefix {prefix!r}", "is not a plain path", f"Name a folder such as /{PREFIX}."
        )
    return "".join(part + "/" for part in parts)


def write(
    directory: Path, layer: Layer, stream: BinaryIO, prefix: str, compression: str, threads: int = 0
) -> None:
    """Write `layer` of the sandbox in `directory`. By default every core helps, up to eight."""
    prefix = clean_prefix(prefix)
    members = {prefix + path: Member(directory / path) for path in layer.files}
    if policy.POLICY_PATH in layer.files:
        members[prefix + policy.POLICY_PATH] = Member(policy.copied_text(directory))
    if layer.manifest:
        members[prefix + manifest.NAME] = Member(layer.manifest)
    # The folders above a program get no entry, which would change the mode of one such as /tmp.
    members |= folders_of(members) | layer.program
    for name in members:
        if "/.wh." in f"/{name}":
            cause = "has a name that marks a deleted file in a container layer"
            raise GpuSandboxError(name, cause, "Rename it so that no part starts with .wh.")
    threads = min(threads or len(os.sched_getaffinity(0)), MAX_THREADS)
    write_compressed(tar_chunks(members), stream, compression, threads)
