"""The files of ROCm trees, Debian packages, wheels and tar files, as one list."""

import functools
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from gpu_sandbox import elf
from gpu_sandbox.assembly import unpack
from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.files import sha256_of
from gpu_sandbox.model.manifest import Origin
from gpu_sandbox.packages import archive, deb

# The folders that an installation prefix has.
_TOP = ("lib", "lib64", "libexec", "include", "share", "bin", "amdgcn", "llvm", ".kpack", ".info")


@dataclass(frozen=True)
class Found:
    """A file of a source. `name` is its path below the installation prefix."""

    name: str
    file: Path | None  # None for a link in an archive.
    source: Path
    package: Origin | None = None
    sha256: str = ""  # Known for what was unpacked, which is then ours to move.

    @property
    def origin(self) -> str:
        """The file as its user knows it."""
        return f"{self.source} ({self.name})" if self.package else str(self.file)

    @functools.cached_property
    def facts(self) -> elf.Facts:
        """A library's facts."""
        return unpack.read_facts(self.file or Path(self.name), self.origin)

    @property
    def soname(self) -> str:
        """The name that a library is loaded by."""
        return unpack.library_file_name(self.facts, os.path.basename(self.name), self.origin)


def below_prefix(name: str) -> str:
    """`name` without a start such as `usr/`, `opt/rocm-6.4.0/` or a wheel's own folder."""
    parts = name.split("/")
    start = next((depth for depth, part in enumerate(parts[:-1]) if part in _TOP), 0)
    return "/".join(parts[start:])


def expand(source: Path) -> list[Path]:
    """`source`, or the packages in it where it is a folder of nothing else than downloads."""
    if not source.exists():
        raise GpuSandboxError(source, "does not exist", "Check the path.")
    if source.is_dir() and not any((source / name).exists() for name in _TOP):
        return sorted([*source.glob("*.deb"), *source.glob("*.whl")]) or [source]
    return [source]


def read(source: Path, scratch: Path, is_wanted: Callable[[str], bool]) -> Iterator[Found]:
    """The wanted files of `source`. Those in an archive are unpacked into the new `scratch`."""
    if source.is_dir() or elf.is_elf(source):
        yield from _on_disk(source, is_wanted)
        return
    built_from = ""
    if deb.is_deb(source):
        (package_name, version, built_from), members = deb.identity(source), deb.members(source)
    else:
        fields = source.name.split("-") if source.suffix == ".whl" else [source.name]
        (package_name, version, *_), members = (*fields, "unknown"), archive.members(source)
    package = Origin(package_name, version, source.name, sha256_of(source), source=built_from)
    for number, member in enumerate(members):
        name = below_prefix(member.name)
        if member.link is not None:
            yield Found(name, None, source, package)
        elif is_wanted(name):
            file = scratch / str(number)
            yield Found(name, file, source, package, archive.extract(member, file))


def _on_disk(source: Path, is_wanted: Callable[[str], bool]) -> Iterator[Found]:
    if not source.is_dir():
        yield Found(f"lib/{source.name}", source, source)
        return
    # A folder such as /opt/rocm/lib or /usr/lib64 is part of a prefix, and keeps its name.
    lead = f"{source.name}/" if os.path.basename(source) in _TOP else ""
    for member in sorted(archive.members(source), key=lambda member: member.name):
        if is_wanted(name := below_prefix(lead + member.name)):
            yield Found(name, source / member.name, source)
