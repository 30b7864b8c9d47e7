"""Bounds-checked reads from an input file, and messages for inputs that are not ELF."""

import contextlib
import os
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass

from gpu_sandbox.base.errors import GpuSandboxError, from_os_error

StrPath = str | os.PathLike[str]

MAGIC = b"\x7fELF"
MAX_TABLE_BYTES = 256 << 20

_OTHER_PLATFORM = "Use the build for Linux."
_OTHER_FORMATS = (
    (rb"\Z", "is empty", "Fetch or build it again."),
    (rb"!<(arch|thin)>\n", "is an ar archive (a static library or a package)", ""),
    (rb"version https://git-lfs", "is a Git LFS pointer", "Run `git lfs pull` to get the file."),
    (rb"#!", "is a script", "Name the program that it starts."),
    (rb"PK\x03\x04", "is a zip archive or a wheel", "Unpack it first."),
    (rb"\x1f\x8b|\xfd7zXZ|\x28\xb5\x2f\xfd|BZh", "is compressed", "Unpack it first."),
    (rb"MZ", "is a Windows program or DLL", _OTHER_PLATFORM),
    (rb"[\xce\xcf]\xfa\xed\xfe|\xca\xfe\xba\xbe", "is a Mach-O file", _OTHER_PLATFORM),
    (
        rb"(?s)[^\0]*(\b(GROUP|INPUT|OUTPUT_FORMAT)\s*\(|GNU ld script)",
        "is a linker script",
        "Name the library that it refers to.",
    ),
)


@dataclass
class Source:
    """An open regular file. No size or offset that the file states is trusted."""

    path: str
    descriptor: int
    size: int
    closed: bool = False

    def read(self, offset: int, size: int, what: str) -> bytes:
        """Exactly `size` bytes at `offset`; `what` names them in an error."""
        if self.closed:  # The descriptor's number may belong to another file by now.
            raise ValueError(f"{what} of {self.path} was read after the file was closed")
        self.require(offset, size, what)
        if size > MAX_TABLE_BYTES:
            raise self.too_large(f"{what} is larger than {MAX_TABLE_BYTES >> 20} MiB")
        try:
            data = os.pread(self.descriptor, size, offset) if size else b""
        except OSError as error:
            raise from_os_error(error, self.path) from error
        if len(data) != size:
            raise GpuSandboxError(self.path, "shrank while it was being read", "Try again.")
        return data

    def require(self, offset: int, size: int, what: str) -> None:
        """Refuse a range that the file does not hold."""
        if size and offset + size > self.size:
            raise GpuSandboxError(
                self.path,
                f"is cut off or damaged: {what} ends at byte {offset + size} of {self.size}",
                "Fetch or build it again.",
            )

    def damaged(self, cause: str) -> GpuSandboxError:
        """The error for a file that contradicts itself."""
        return GpuSandboxError(self.path, f"is damaged: {cause}", "Fetch or build it again.")

    def too_large(self, cause: str) -> GpuSandboxError:
        """The error for a file past one of the limits."""
        return GpuSandboxError(
            self.path, f"is too large to handle: {cause}", "Split it into smaller libraries."
        )

    def require_elf(self) -> None:
        """Refuse a file that is not ELF, saying what it is instead."""
        start = self.read(0, min(self.size, 1024), "its start")
        if start.startswith(MAGIC):
            return
        usual = "Name a shared library or an executable."
        for pattern, cause, remedy in _OTHER_FORMATS:
            if re.match(pattern, start):
                raise GpuSandboxError(self.path, f"{cause}, not an ELF file", remedy or usual)
        raise GpuSandboxError(self.path, "is not an ELF file", usual)


@contextlib.contextmanager
def open_source(path: StrPath) -> Iterator[Source]:
    """Open a regular file for reading."""
    try:
        # Opening a pipe or a device could block or have effects, so look first.
        mode = os.stat(path).st_mode
        if not stat.S_ISREG(mode):
            what = "a folder" if stat.S_ISDIR(mode) else "a pipe, socket or device"
            raise GpuSandboxError(path, f"is {what}", "Name a regular file.")
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except OSError as error:
        raise from_os_error(error, path) from error
    source = Source(os.fspath(path), descriptor, os.fstat(descriptor).st_size)
    try:
        yield source
    finally:
        source.closed = True
        os.close(descriptor)


def is_elf(path: StrPath) -> bool:
    """Whether `path` leads to a readable regular file that starts as ELF files do."""
    try:
        with open_source(path) as source:
            return source.read(0, len(MAGIC), "its start") == MAGIC
    except GpuSandboxError:
        return False
