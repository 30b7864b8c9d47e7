"""A file's headers as pyelftools reads them."""

import functools
from typing import Any

from elftools.construct import ConstructError
from elftools.elf.structs import ELFStructs

from gpu_sandbox.elf.source import Source


@functools.cache
def _structs(little_endian: bool, bits: int, *type_and_machine: str) -> Any:
    """pyelftools' parsers, which take longer to build than to use."""
    structs: Any = ELFStructs(little_endian=little_endian, elfclass=bits)
    structs.create_basic_structs()
    if type_and_machine:
        structs.create_advanced_structs(*type_and_machine)
    return structs


class Headers:
    """The file header, `segments` and `sections`, with pyelftools' field names."""

    def __init__(self, source: Source) -> None:
        source.require_elf()
        self.source = source
        self.ident = source.read(0, 20, "the file header")
        self.bits = 64 if self.ident[4] == 2 else 32
        little_endian = self.ident[5] == 1
        self.file = file = self._parse(_structs(little_endian, self.bits).Elf_Ehdr, 0, 1)[0]
        self.structs = _structs(little_endian, self.bits, file.e_type, file.e_machine)
        self.segments = self._parse(self.structs.Elf_Phdr, file.e_phoff, file.e_phnum)
        self.sections = self._parse(self.structs.Elf_Shdr, file.e_shoff, bool(file.e_shoff))
        if self.sections:
            count = file.e_shnum or self.sections[0].sh_size
            self.sections = self._parse(self.structs.Elf_Shdr, file.e_shoff, count)
        for each in self.segments:
            source.require(each.p_offset, each.p_filesz, "a segment")
        for each in self.sections[1:]:
            source.require(each.sh_offset, file_size(each), "a section")

    def _parse(self, record: Any, offset: int, count: int) -> list[Any]:
        size = record.sizeof()
        data = self.source.read(offset, count * size, "a header table")
        try:
            return [record.parse(data[at : at + size]) for at in range(0, len(data), size)]
        except ConstructError as error:
            raise self.source.damaged("pyelftools cannot read its headers") from error

    @property
    def has_wide_hash(self) -> bool:
        """Whether the numbers in `DT_HASH` take 8 bytes, not 4."""
        return self.bits == 64 and self.file.e_machine in ("EM_S390", "EM_ALPHA")

    @property
    def has_symbol_section(self) -> bool:
        """Whether the section headers describe the dynamic tables."""
        return any(each.sh_type == "SHT_DYNSYM" for each in self.sections)

    def of_type(self, kind: str) -> list[Any]:
        """The program headers of one type."""
        return [each for each in self.segments if each.p_type == kind]

    def offset_of(self, address: int, size: int) -> int | None:
        """Where one segment holds all `size` bytes at `address`, if one does."""
        for load in self.of_type("PT_LOAD"):
            if load.p_vaddr <= address <= load.p_vaddr + load.p_filesz - size:
                return int(load.p_offset + address - load.p_vaddr)
        return None


def file_size(section: Any) -> int:
    """How many bytes of the file a section takes up."""
    return 0 if section.sh_type in ("SHT_NULL", "SHT_NOBITS") else int(section.sh_size)
