"""A copy of a file without most of its code and data: LIEF loads all that it is given.

Every byte that remains has its old address, so the dynamic tables read as they do in the file.
"""

from collections.abc import Iterator
from typing import Any

from elftools.elf.constants import SH_FLAGS

from gpu_sandbox.elf.confirm.headers import Headers, file_size
from gpu_sandbox.elf.source import MAX_TABLE_BYTES

Range = tuple[int, int]

_SMALLEST_CUT = 1 << 18
_PAGE = 1 << 12
_BULK_TYPES = ("SHT_PROGBITS", "SHT_AMD64_UNWIND", "SHT_X86_64_UNWIND")
_RELOCATION_TYPES = ("SHT_RELA", "SHT_REL")


def excerpt(headers: Headers, *, relocations: bool) -> bytes | None:
    """The file less its long runs of code, data and debug information, if that is worth it."""
    source, cuts = headers.source, list(_ranges_to_cut(headers, relocations))
    edges = [0, *(edge for cut in cuts for edge in cut), source.size]
    runs = list(zip(edges[::2], edges[1::2], strict=True))
    if not cuts or sum(end - start for start, end in runs) > MAX_TABLE_BYTES:
        return None

    def moved(offset: int) -> int:
        return offset - sum(min(end, offset) - start for start, end in cuts if start < offset)

    data = bytearray().join(source.read(start, end - start, "its tables") for start, end in runs)
    data += bytes(-len(data) % 8)
    file, structs = headers.file.copy(), headers.structs
    file.e_shoff, file.e_phoff, file.e_phnum = moved(file.e_shoff), len(data), 0
    for segment in headers.segments:
        for piece in _remaining_segments(segment, runs):
            piece.p_offset = moved(piece.p_offset)
            data += structs.Elf_Phdr.build(piece)
            file.e_phnum += 1
    for number, original in enumerate(headers.sections[1:], 1):
        section = original.copy()
        section.sh_offset = moved(original.sh_offset)
        if size := file_size(original):
            section.sh_size = moved(original.sh_offset + size) - section.sh_offset
        _put(data, file.e_shoff + number * file.e_shentsize, structs.Elf_Shdr.build(section))
    _put(data, 0, structs.Elf_Ehdr.build(file))
    return bytes(data)


def _ranges_to_keep(headers: Headers, relocations: bool) -> Iterator[Range]:
    """The offset and size of each part that LIEF may have to read."""
    yield 0, _PAGE
    yield headers.file.e_shoff, len(headers.sections) * headers.file.e_shentsize
    if not headers.has_symbol_section:
        yield from ((each.p_offset, each.p_filesz) for each in headers.segments)
    bulk = _BULK_TYPES if relocations else _BULK_TYPES + _RELOCATION_TYPES
    for each in headers.sections[1:]:
        if size := file_size(each):
            is_table = each.sh_type not in bulk and each.sh_flags & SH_FLAGS.SHF_ALLOC
            yield each.sh_offset, size if is_table else min(size, _PAGE)


def _ranges_to_cut(headers: Headers, relocations: bool) -> Iterator[Range]:
    """The start and end of each part to leave out: whole pages, so the rest stays aligned."""
    position = 0
    for offset, size in [*sorted(_ranges_to_keep(headers, relocations)), (headers.source.size, 0)]:
        gap = min(offset, headers.source.size) - position
        if gap >= _SMALLEST_CUT:
            yield position, position + gap - gap % _PAGE
        position = max(position, offset + size)


def _remaining_segments(segment: Any, runs: list[Range]) -> Iterator[Any]:
    """The parts of a segment that remain."""
    if not segment.p_filesz:
        yield segment.copy()
    for start, end in runs:
        start, end = max(start, segment.p_offset), min(end, segment.p_offset + segment.p_filesz)
        if start < end:
            piece = segment.copy()
            piece.p_vaddr = piece.p_paddr = segment.p_vaddr + start - segment.p_offset
            piece.p_offset, piece.p_filesz, piece.p_memsz = start, end - start, end - start
            yield piece


def _put(data: bytearray, offset: int, record: bytes) -> None:
    data[offset : offset + len(record)] = record
