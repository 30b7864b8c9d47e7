"""A file's headers as pyelftools reads them, and an excerpt of the file for LIEF."""

from collections.abc import Iterator
from typing import Any

from elftools.elf.constants import SH_FLAGS
from elftools.elf.structs import ELFStructs

from gpu_sandbox.elf.source import Source

_BULK_BYTES = 1 << 18
_KEPT_EDGE = 1 << 12
_BULK_TYPES = ("SHT_PROGBITS", "SHT_AMD64_UNWIND", "SHT_X86_64_UNWIND")
_RELOCATION_TYPES = ("SHT_RELA", "SHT_REL")


class Headers:
    """The file header, `segments` and `sections`, with pyelftools' field names."""

    def __init__(self, source: Source) -> None:
        source.require_elf()
        self.source = source
        self.ident = source.read(0, 20, "the file header")
        self.bits = 64 if self.ident[4] == 2 else 32
        self._structs: Any = ELFStructs(little_endian=self.ident[5] == 1, elfclass=self.bits)
        self._structs.create_basic_structs()
        self.file = file = self._parse(self._structs.Elf_Ehdr, 0, 1)[0]
        self._structs.create_advanced_structs(file.e_type, file.e_machine)
        self.segments = self._parse(self._structs.Elf_Phdr, file.e_phoff, file.e_phnum)
        self.sections = self._parse(self._structs.Elf_Shdr, file.e_shoff, bool(file.e_shoff))
        if self.sections:
            count = file.e_shnum or self.sections[0].sh_size
            self.sections = self._parse(self._structs.Elf_Shdr, file.e_shoff, count)

    def _parse(self, record: Any, offset: int, count: int) -> list[Any]:
        size = record.sizeof()
        data = self.source.read(offset, count * size, "a header table")
        return [record.parse(data[at : at + size]) for at in range(0, len(data), size)]

    def of_type(self, kind: str) -> list[Any]:
        """The program headers of one type."""
        return [each for each in self.segments if each.p_type == kind]

    def offset_of(self, address: int, size: int) -> int | None:
        """Where one segment holds all `size` bytes at `address`, if one does."""
        for load in self.of_type("PT_LOAD"):
            if load.p_vaddr <= address <= load.p_vaddr + load.p_filesz - size:
                return int(load.p_offset + address - load.p_vaddr)
        return None

    def excerpt(self, *, relocations: bool) -> bytes | None:
        """The file less the insides of its large code, data and debug sections, if it has any.

        LIEF loads all of whatever it is given. In the excerpt every remaining byte has its old
        address, so the dynamic tables read as they do in the file.
        """
        cuts = list(self._cuts(relocations))
        if not cuts:
            return None

        def moved(offset: int) -> int:
            return offset - sum(min(end, offset) - start for start, end in cuts if start < offset)

        edges = [0, *(edge for cut in cuts for edge in cut), self.source.size]
        runs = list(zip(edges[::2], edges[1::2], strict=True))
        data = bytearray().join(self.source.read(a, b - a, "its metadata") for a, b in runs)
        data += bytes(-len(data) % 8)
        file = self.file.copy()
        file.e_shoff, file.e_phoff, file.e_phnum = moved(file.e_shoff), len(data), 0
        for segment in self.segments:
            for piece in _pieces(segment, runs):
                piece.p_offset = moved(piece.p_offset)
                data += self._structs.Elf_Phdr.build(piece)
                file.e_phnum += 1
        for number, original in enumerate(self.sections[1:], 1):
            section = original.copy()
            section.sh_offset = moved(original.sh_offset)
            if section.sh_type != "SHT_NOBITS":
                section.sh_size = moved(original.sh_offset + original.sh_size) - section.sh_offset
            _put(data, file.e_shoff + number * file.e_shentsize, self._structs.Elf_Shdr, section)
        _put(data, 0, self._structs.Elf_Ehdr, file)
        return bytes(data)

    def _cuts(self, relocations: bool) -> Iterator[tuple[int, int]]:
        bulk = _BULK_TYPES if relocations else _BULK_TYPES + _RELOCATION_TYPES
        end = 0
        for each in sorted(self.sections[1:], key=lambda section: section.sh_offset):
            unused = each.sh_type in bulk or not each.sh_flags & SH_FLAGS.SHF_ALLOC
            large = each.sh_size >= _BULK_BYTES and each.sh_type != "SHT_NOBITS"
            self.source.require(each.sh_offset, each.sh_size if large else 0, "a section")
            if unused and large and each.sh_offset >= end:
                end = each.sh_offset + each.sh_size
                # Whole pages, so that what follows stays aligned.
                yield each.sh_offset + _KEPT_EDGE, end - each.sh_size % _KEPT_EDGE


def _pieces(segment: Any, runs: list[tuple[int, int]]) -> Iterator[Any]:
    """The parts of a segment that lie in the runs which an excerpt keeps."""
    if not segment.p_filesz:
        yield segment.copy()
    for start, end in runs:
        start, end = max(start, segment.p_offset), min(end, segment.p_offset + segment.p_filesz)
        if start < end:
            piece = segment.copy()
            piece.p_vaddr = piece.p_paddr = segment.p_vaddr + start - segment.p_offset
            piece.p_offset, piece.p_filesz, piece.p_memsz = start, end - start, end - start
            yield piece


def _put(data: bytearray, offset: int, record: Any, value: Any) -> None:
    data[offset : offset + record.sizeof()] = record.build(value)
