"""Writes a tar in which nothing but the names and bytes of the files can vary."""

import os
import tarfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.files import CHUNK
from gpu_sandbox.tree.place import MODE

# The start of 2000. Some programs take a time of zero for a missing file.
MTIME = 946_684_800


def tar_chunks(members: Mapping[str, Path | bytes]) -> Iterator[bytes]:
    """The tar of `members`, each a file or its contents, with an entry for every folder."""
    folders = {""}
    for name in sorted(members, key=lambda name: os.fsencode(name).split(b"/")):
        parts = name.split("/")
        for depth in range(1, len(parts)):
            if (folder := "/".join(parts[:depth])) not in folders:
                folders.add(folder)
                yield _header(folder, None)
        source = members[name]
        size = len(source) if isinstance(source, bytes) else os.stat(source).st_size
        yield _header(name, size)
        yield from [source] if isinstance(source, bytes) else _contents(source, size)
        yield bytes(-size % tarfile.BLOCKSIZE)
    yield bytes(2 * tarfile.BLOCKSIZE)


def _header(name: str, size: int | None) -> bytes:
    """The header of a file of `size`, or of a folder. Root owns both."""
    info = tarfile.TarInfo(name)
    info.mtime = MTIME
    if size is None:
        info.type, info.mode = tarfile.DIRTYPE, 0o755
    else:
        info.size, info.mode = size, MODE
    return info.tobuf(tarfile.PAX_FORMAT, "utf-8", "surrogateescape")


def _contents(path: Path, size: int) -> Iterator[bytes]:
    with open(path, "rb", buffering=0) as stream:
        while size > 0 and (chunk := stream.read(min(size, CHUNK))):
            size -= len(chunk)
            yield chunk
        if size or stream.read(1):
            raise GpuSandboxError(path, "changed while it was being packed", "Try again.")
