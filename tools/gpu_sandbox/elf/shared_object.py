"""Lays out a new 64-bit, little-endian shared library that needs no relocation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from gpu_sandbox.elf import constants as c
from gpu_sandbox.elf.codec import Codec, Entry, ProgramHeader, SectionHeader, round_up

_CODEC = Codec(64, little_endian=True)
_IDENT = b"\x7fELF\2\1\1\3".ljust(16, b"\0")  # The GNU ABI, which has indirect functions.
_LARGEST_PAGE = 1 << 16
_SEGMENTS = 4


@dataclass(frozen=True)
class Section:
    """`tag` is the dynamic entry that gets its address. `link` is another section's name."""

    FIRST: ClassVar[int] = _CODEC.file_header.size + _SEGMENTS * _CODEC.program_header.size
    """The address of the first section."""

    name: str
    type: int
    data: bytes
    tag: int = c.DT_NULL
    link: str = ""
    info: int = 0
    entry_size: int = 0


def pack_library(machine: int, sections: Sequence[Section], entries: Sequence[Entry]) -> bytes:
    """`sections` in one segment that can be read and executed, then the dynamic table."""
    names = ["", *(each.name for each in sections), ".dynamic", ".shstrtab"]
    name_table = "".join(name + "\0" for name in names).encode()
    body, headers = bytearray(Section.FIRST), [SectionHeader(*[0] * 10)]

    def append(section: Section, flags: int, shift: int = 0) -> SectionHeader:
        body.extend(bytes(-len(body) % 8))
        name = name_table.index(f"\0{section.name}\0".encode()) + 1
        place = (len(body) + shift) * bool(flags), len(body), len(section.data)
        more = names.index(section.link), section.info, 8, section.entry_size
        headers.append(SectionHeader(name, section.type, flags, *place, *more))
        body.extend(section.data)
        return headers[-1]

    entries = [*entries]
    for each in sections:
        header = append(each, c.SHF_ALLOC | c.SHF_EXECINSTR * (each.type == c.SHT_PROGBITS))
        entries += [(each.tag, header.address)] if each.tag else []
    end = len(body)
    # glibc writes to the table, so it lies in a page of its own.
    table = b"".join(_CODEC.entry.pack(*each) for each in (*entries, (c.DT_NULL, 0)))
    section = Section(".dynamic", c.SHT_DYNAMIC, table, link=".dynstr", entry_size=16)
    dynamic = append(section, c.SHF_ALLOC | c.SHF_WRITE, _LARGEST_PAGE)
    append(Section(".shstrtab", c.SHT_STRTAB, name_table), 0)

    place = dynamic.offset, dynamic.address, dynamic.address, len(table), len(table)
    segments = [
        ProgramHeader(c.PT_LOAD, c.PF_R | c.PF_X, 0, 0, 0, end, end, _LARGEST_PAGE),
        ProgramHeader(c.PT_LOAD, c.PF_R | c.PF_W, *place, _LARGEST_PAGE),
        ProgramHeader(c.PT_DYNAMIC, c.PF_R | c.PF_W, *place, 8),
        ProgramHeader(c.PT_GNU_STACK, c.PF_R | c.PF_W, 0, 0, 0, 0, 0, 16),
    ]
    start, size = _CODEC.file_header.size, round_up(len(body), 8)
    tables = _CODEC.program_header.size, _SEGMENTS, _CODEC.section_header.size, len(headers)
    fields = _IDENT, c.ET_DYN, machine, 1, 0, start, size, 0, start, *tables, len(headers) - 1
    body[: Section.FIRST] = _CODEC.file_header.pack(*fields) + _CODEC.pack_program_headers(segments)
    return bytes(body).ljust(size, b"\0") + _CODEC.pack_section_headers(headers)
