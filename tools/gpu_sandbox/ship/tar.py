"""Writes a tar in which nothing but the names, kinds and bytes of the files can vary."""

import os
import tarfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.files import CHUNK
from gpu_sandbox.tree.place import MODE

# The start of 2000. Some programs take a time of zero for a missing file.
MTIME = 946_684_800


@dataclass(frozen=True, slots=True)
class Member:
    """A file or its contents, a symbolic link, or with neither a folder. Root owns each."""

    source: Path | bytes | None = None
    mode: int = MODE
    link: str = ""
    head: bytes = b""  # What takes the place of the file's first bytes.

    def size(self) -> int:
        return (
            os.stat(self.source).st_size
            if isinstance(self.source, Path)
            else len(self.source or b"")
        )


FOLDER = Member(mode=0o755)


def folders_of(names: Iterable[str]) -> dict[str, Member]:
    """Every folder above one of `names`."""
    return {str(folder): FOLDER for name in names for folder in Path(name).parents[:-1]}


def tar_chunks(members: Mapping[str, Member]) -> Iterator[bytes]:
    """The tar of `members`."""
    for name in sorted(members, key=lambda name: os.fsencode(name).split(b"/")):
        member, info = members[name], tarfile.TarInfo(name)
        info.mtime, info.mode, info.size = MTIME, member.mode, member.size()
        if member.source is None:
            info.type = tarfile.SYMTYPE if member.link else tarfile.DIRTYPE
            info.linkname = member.link
        yield info.tobuf(tarfile.PAX_FORMAT, "utf-8", "surrogateescape")
        if isinstance(member.source, Path):
            yield from _contents(member.source, info.size, member.head)
        elif member.source:
            yield member.source
        yield bytes(-info.size % tarfile.BLOCKSIZE)
    yield bytes(2 * tarfile.BLOCKSIZE)


def _contents(path: Path, size: int, head: bytes) -> Iterator[bytes]:
    with open(path, "rb", buffering=0) as stream:
        size -= stream.seek(len(head))
        yield head
        while size > 0 and (chunk := stream.read(min(size, CHUNK))):
            size -= len(chunk)
            yield chunk
        if size or stream.read(1):
            raise GpuSandboxError(path, "changed while it was being packed", "Try again.")
