"""Finds the tables that can move: those that only headers and dynamic entries point to."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from gpu_sandbox.elf import constants as c
from gpu_sandbox.elf.codec import ProgramHeader
from gpu_sandbox.elf.dynamic import Dynamic
from gpu_sandbox.elf.hashes import GnuHash, SysvHash
from gpu_sandbox.elf.image import Image
from gpu_sandbox.elf.notes import is_movable, note_segments
from gpu_sandbox.elf.relocations import relocation_tables
from gpu_sandbox.elf.strings import encode
from gpu_sandbox.elf.symbol_table import count_symbols
from gpu_sandbox.elf.versions import read_definitions, read_needs

# A table's key is the dynamic tag that points to it, or one of these.
DYNAMIC, INTERPRETER, NOTES = -1, -2, -3

TABLE_NAMES = {
    DYNAMIC: ".dynamic",
    INTERPRETER: ".interp",
    NOTES: "notes",
    c.DT_STRTAB: ".dynstr",
    c.DT_SYMTAB: ".dynsym",
    c.DT_HASH: ".hash",
    c.DT_GNU_HASH: ".gnu.hash",
    c.DT_VERSYM: ".gnu.version",
    c.DT_VERDEF: ".gnu.version_d",
    c.DT_VERNEED: ".gnu.version_r",
}


class Table(NamedTuple):
    """One piece of metadata, at its place in the file and in memory."""

    key: int
    offset: int
    address: int
    size: int

    @property
    def name(self) -> str:
        """What linkers call it."""
        return TABLE_NAMES[self.key]

    @property
    def end(self) -> int:
        """The offset after it."""
        return self.offset + self.size

    def holds(self, offset: int, size: int) -> bool:
        """Whether a range of the file lies wholly within it."""
        return size > 0 and self.offset <= offset and offset + size <= self.end


def overlap(start: int, size: int, other_start: int, other_size: int) -> bool:
    """Whether two ranges share a byte."""
    return max(start, other_start) < min(start + size, other_start + other_size)


def find_tables(dynamic: Dynamic) -> list[Table]:
    """The file's tables, in file order. They share no byte with each other or with a header."""
    image, tables = dynamic.image, set()
    for key, address, size in _extents(dynamic):
        section = image.section_at(address) if key != NOTES else None
        if section and key == DYNAMIC:  # Use spare entries only if both headers cover them.
            used = (len(dynamic.entries) + 1) * image.codec.entry.size
            size = max(used, min(size, section.size))
        elif section and key == INTERPRETER:
            # A linker script can put other sections into PT_INTERP, and those must not move.
            name_size = len(encode(dynamic.interpreter or "")) + 1
            size = max(section.size, name_size) if section.type == c.SHT_PROGBITS else 0
        elif section:  # Linkers and other editors may add padding.
            size = max(size, section.size)
        if size:
            tables.add(Table(key, image.offset_of(address, size, TABLE_NAMES[key]), address, size))
    _require_no_overlap(dynamic, tables)
    return sorted(tables, key=lambda each: each.offset)


def _require_no_overlap(dynamic: Dynamic, tables: set[Table]) -> None:
    """Refuse a file in which writing one part would change another."""
    image, header = dynamic.image, dynamic.image.header
    ranges = [(each.offset, each.size, each.name) for each in tables] + [
        (0, image.codec.file_header.size, "the file header"),
        (header.phoff, header.phnum * header.phentsize, "the program headers"),
        (header.shoff, len(image.sections) * header.shentsize, "the section headers"),
        *((offset, size, "relocations") for offset, size, _ in relocation_tables(dynamic)),
    ]
    # The kernel reads the interpreter's name by its offset, even if no segment maps it there.
    if (interpreter := image.segment(c.PT_INTERP)) and not _is_mapped(image, interpreter):
        ranges.append((interpreter.offset, interpreter.size, TABLE_NAMES[INTERPRETER]))
    end, previous = 0, ""
    for offset, size, name in sorted(each for each in ranges if each[1]):
        # Some linkers count the PLT's relocations among the others too.
        if offset < end and not previous == name == "relocations":
            raise image.source.damaged(f"{previous} and {name} overlap")
        end, previous = max(end, offset + size), name


def _extents(dynamic: Dynamic) -> Iterator[tuple[int, int, int]]:
    """Each table's key, address and size."""
    image, values = dynamic.image, dynamic.values
    if dynamic.segment:
        yield DYNAMIC, dynamic.segment.address, dynamic.segment.size
    if (interpreter := image.segment(c.PT_INTERP)) and _is_mapped(image, interpreter):
        yield INTERPRETER, interpreter.address, interpreter.size
    yield from ((NOTES, each.address, each.size) for each in _movable_notes(image))
    sizes: dict[int, Callable[[], int]] = {
        c.DT_STRTAB: lambda: values.get(c.DT_STRSZ, 0),
        c.DT_SYMTAB: lambda: count_symbols(dynamic) * image.codec.symbol.size,
        c.DT_VERSYM: lambda: count_symbols(dynamic) * 2,
        c.DT_HASH: lambda: SysvHash(image, values[c.DT_HASH]).size,
        c.DT_GNU_HASH: lambda: GnuHash(image, values[c.DT_GNU_HASH]).size,
        c.DT_VERDEF: lambda: read_definitions(dynamic)[1],
        c.DT_VERNEED: lambda: read_needs(dynamic)[1],
    }
    yield from ((tag, values[tag], size()) for tag, size in sizes.items() if tag in values)


def _is_mapped(image: Image, segment: ProgramHeader) -> bool:
    return any(load.maps(segment.offset, segment.address, segment.size) for load in image.loads)


def _movable_notes(image: Image) -> Iterator[ProgramHeader]:
    notes = {each for each in note_segments(image) if _is_mapped(image, each)}
    for note in notes:
        alone = not any(overlap(note.offset, note.size, n.offset, n.size) for n in notes - {note})
        if alone and is_movable(image, note):
            yield note
