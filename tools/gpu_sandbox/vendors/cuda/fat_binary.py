"""Lists NVIDIA's fat binaries in a file, from their headers.

A container is `_START`, the size of its entries, and the entries. `.nv_fatbin` holds nothing else.
In other sections a start counts only if its entries fill it exactly. An entry of `nvcc --concat`
has, at 0x40, a u32 count, a u32 size, and a header of 64 bytes for each cubin.
"""

import contextlib
import functools
import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from gpu_sandbox.base.files import CHUNK
from gpu_sandbox.elf.sections import sections
from gpu_sandbox.elf.source import Source, open_source
from gpu_sandbox.model.gpu_code import Code, Image

MAX_IMAGES = 2_000_000  # cuFFT, which has the most, has 24,000.
JOINED = "joined zstd"  # The compression of `nvcc --concat`: several cubins in one stream.

_START = struct.pack("<IHH", 0xBA55ED50, 1, 16)  # Magic, version and the size of the header.
_CONTAINER = struct.Struct("<8sQ")
# Kind, header size, payload size, compressed size, minor and major version, SM, flags, full size.
_ENTRY = struct.Struct("<H2xIQI4xHHI8xQ8xQ")
_PTX, _CUBIN, _LTO, _JOINED = 1, 2, 8, 0x100
_PREFIXES = {_PTX: "compute", _CUBIN: "sm", _LTO: "lto"}
_LZ4, _ZSTD, _SPECIFIC, _FAMILY = (1 << bit for bit in (13, 15, 20, 21))
_MAX_JOINED = 1024
_LARGEST_EMPTY_CUBIN = 8192
_CONTAINERS_ALONE = ".nv_fatbin"
# Machine code and tables, and the inputs of a device link, which never run as they are.
_NOT_SEARCHED = (
    "__nv_relfatbin",
    ".text",
    ".eh_frame",
    ".rela",
    ".dyn",
    ".debug",
    ".symtab",
    ".strtab",
)


class _Entry(NamedTuple):
    image: Image
    size: int
    payload: int
    stored_size: int
    full_size: int


class _NoContainerError(Exception):
    pass


class _TooManyError(Exception):
    pass


def read(file: Path) -> Code:
    """The containers in an ELF file. Outside `.nv_fatbin`, a false start is passed over."""
    spans = sections(file)
    with open_source(file) as source:
        reader = _Reader(source)
        try:
            for name, (start, size) in (spans or {"": (0, source.size)}).items():
                if name == _CONTAINERS_ALONE:
                    reader.read_all(start, start + size)
                elif not name.startswith(_NOT_SEARCHED):
                    reader.search(start, start + size)
        except _TooManyError:
            reader.code.damage = f"it has more than the limit of {MAX_IMAGES:,} images"
    return reader.code


@functools.lru_cache(4096)
def _image(kind: int, sm: int, flags: int, major: int, minor: int) -> Image:
    suffix = "a" if flags & _SPECIFIC else "f" if flags & _FAMILY else ""
    target = f"{_PREFIXES.get(kind, f'kind{kind}')}_{sm}{suffix}"
    compression = "zstd" if flags & _ZSTD else "lz4" if flags & _LZ4 else ""
    return Image(target, f"{major}.{minor}" if kind == _PTX else "", compression)


class _Reader:
    def __init__(self, source: Source) -> None:
        self.code, self._source, self._images_left = Code(), source, MAX_IMAGES

    def read_all(self, position: int, end: int) -> None:
        """Containers with nothing but zeros between them."""
        while position < end:
            ahead = self._read(position, min(4096, end - position))
            position += len(ahead) - len(ahead.lstrip(b"\0"))
            if any(ahead):
                try:
                    position = self._container(position, end)
                except _NoContainerError as error:
                    self.code.damage = f"the fat binary at byte {position} {error}"
                    return

    def search(self, position: int, end: int) -> None:
        """Containers among other data."""
        while end - position >= _CONTAINER.size:
            start, chunk = position, self._read(position, min(CHUNK // 4, end - position))
            while (found := chunk.find(_START, position - start)) >= 0:
                position = start + found + 1
                with contextlib.suppress(_NoContainerError):
                    position = self._container(start + found, end)
            position = max(position, start + len(chunk) - len(_START) + 1)

    def _read(self, position: int, size: int) -> bytes:
        return self._source.read(position, size, "its GPU code")

    def _container(self, start: int, limit: int) -> int:
        """Add the container at `start`, whose entries must fill it exactly. Returns its end."""
        self._count(1)
        if start + _CONTAINER.size > limit:
            raise _NoContainerError("is cut off")
        magic, size = _CONTAINER.unpack(self._read(start, _CONTAINER.size))
        if magic != _START:
            raise _NoContainerError("has no valid header")
        if (end := start + _CONTAINER.size + size) > limit:
            raise _NoContainerError("is cut off")
        entries = [*self._entries(start + _CONTAINER.size, end)]
        images = ((entry.image, entry.size) for entry in entries)
        self.code.add(images, has_kernels=not self._is_empty(entries))
        return int(end)

    def _entries(self, position: int, end: int) -> Iterator[_Entry]:
        while position < end:
            self._count(1)
            if position + _ENTRY.size > end:
                raise _NoContainerError("is not filled by its entries")
            fields = _ENTRY.unpack(self._read(position, _ENTRY.size))
            kind, header, size, compressed, minor, major, sm, flags, full = fields
            payload, following = position + header, position + header + size
            if header < _ENTRY.size or following > end:
                raise _NoContainerError("is not filled by its entries")
            if kind == _JOINED:
                yield from self._joined(position + _ENTRY.size, payload, following - position)
            else:
                image = _image(kind, sm, flags, major, minor)
                yield _Entry(image, following - position, payload, compressed or size, full or size)
            position = following

    def _joined(self, position: int, end: int, size: int) -> Iterator[_Entry]:
        """The rest of such a header is a count, a size, and a header for each image."""
        count = int.from_bytes(self._read(position, min(4, end - position)), "little")
        if count > _MAX_JOINED or position + 8 + count * _ENTRY.size > end:
            raise _NoContainerError("lists more joined images than it has room for")
        self._count(count)
        table = self._read(position + 8, count * _ENTRY.size)
        for kind, _, full, _, minor, major, sm, flags, _ in _ENTRY.iter_unpack(table):
            image = _image(kind, sm, flags, major, minor)._replace(compression=JOINED)
            yield _Entry(image, size // count, end, 0, full)

    def _count(self, images: int) -> None:
        self._images_left -= images
        if self._images_left < 0:
            raise _TooManyError

    def _is_empty(self, entries: list[_Entry]) -> bool:
        """nvcc makes such a unit, for its default GPU, of every link and of plain C++ sources."""
        cubins = [each for each in entries if each.image.target.startswith("sm_")]
        if not cubins or max(each.full_size for each in cubins) > _LARGEST_EMPTY_CUBIN:
            return False
        cubin = cubins[0]
        if cubin.image.compression not in ("", "zstd"):
            return False
        data = os.pread(self._source.descriptor, min(cubin.stored_size, CHUNK), cubin.payload)
        if cubin.image.compression:
            import zstandard

            with contextlib.suppress(zstandard.ZstdError):
                data = zstandard.ZstdDecompressor().stream_reader(data).read(_LARGEST_EMPTY_CUBIN)
        return data.startswith(b"\x7fELF") and b".text." not in data
