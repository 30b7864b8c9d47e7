"""Reads Debian packages: an `ar` archive that holds two tar files."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.files import Reader
from gpu_sandbox.packages import archive

_MAGIC = b"!<arch>\ndebian-binary"
_HEADER = re.compile(rb"(?P<name>.{16}).{32}(?P<size>\d+) *`\n", re.DOTALL)
_HEADER_SIZE = 60


def is_deb(path: Path) -> bool:
    """Whether `path` is a Debian package, whatever its name."""
    if not path.is_file():
        return False
    with open(path, "rb") as stream:
        return stream.read(len(_MAGIC)) == _MAGIC


def members(path: Path, tar: str = "data.tar") -> Iterator[archive.Member]:
    """The files in one of the package's tar files: by default, those that it installs."""
    with open(path, "rb") as stream:
        end = _seek_member(path, stream, tar)
        # A decompressor must not read on into the next member.
        member = Reader(lambda buffer: stream.readinto(buffer[: end - stream.tell()]))
        yield from archive.tar_members(path, io.BufferedReader(member))


def identity(path: Path) -> tuple[str, str, str]:
    """The package's name and version, and those of its source package with a space between."""
    for member in members(path, "control.tar"):
        if member.name == "control":
            text = next(member.chunks(), b"").decode(errors="replace")
            fields = dict(re.findall(r"^(Package|Version): *(\S+)", text, re.MULTILINE))
            if len(fields) == 2:
                name, version = fields["Package"], fields["Version"]
                found = re.search(r"^Source: *(\S+)(?: *\((\S+)\))?", text, re.MULTILINE)
                source = (found[1], found[2] or version) if found else (name, version)
                return name, version, " ".join(source)
    raise _damaged(path, "it does not say its name and version")


def _damaged(path: Path, why: str) -> GpuSandboxError:
    return GpuSandboxError(path, f"is a damaged Debian package ({why})", "Download it again.")


def _seek_member(path: Path, stream: IO[bytes], wanted: str) -> int:
    """Move to the member whose name starts with `wanted`, and give the offset of its end."""
    stream.seek(len(b"!<arch>\n"))
    while header := _HEADER.fullmatch(stream.read(_HEADER_SIZE)):
        name, size = header["name"].decode("latin-1").rstrip("/ "), int(header["size"])
        if stream.tell() + size > path.stat().st_size:
            raise _damaged(path, "it is cut off")
        if name.startswith(wanted):
            return stream.tell() + size
        stream.seek(size + size % 2, io.SEEK_CUR)
    raise _damaged(path, f"it has no {wanted}")
