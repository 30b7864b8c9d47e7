"""The dynamic symbol table and the version of each symbol."""

import functools
from array import array
from collections.abc import Sequence

from gpu_sandbox.elf import constants as c
from gpu_sandbox.elf.dynamic import Dynamic
from gpu_sandbox.elf.hashes import GnuHash, SysvHash, check_count
from gpu_sandbox.elf.relocations import highest_symbol


def count_symbols(dynamic: Dynamic) -> int:
    """How many dynamic symbols there are. No dynamic entry says so."""
    return check_count(dynamic.image, _count(dynamic)) if c.DT_SYMTAB in dynamic.values else 0


def _count(dynamic: Dynamic) -> int:
    image, values = dynamic.image, dynamic.values
    section = image.section_at(values[c.DT_SYMTAB])
    if section and section.type == c.SHT_DYNSYM:
        return section.size // image.codec.symbol.size
    if c.DT_HASH in values:
        return SysvHash(image, values[c.DT_HASH]).count
    if image.header.machine == c.EM_MIPS and c.DT_MIPS_SYMTABNO in values:
        return values[c.DT_MIPS_SYMTABNO]
    if c.DT_GNU_HASH in values:
        table = GnuHash(image, values[c.DT_GNU_HASH])
        if table.end > table.first:
            return table.end
    # Nothing is exported, so only the symbols that relocations use can matter.
    return highest_symbol(dynamic) + 1


class SymbolTable:
    """The symbols as bytes, with their names and version numbers beside them."""

    def __init__(self, dynamic: Dynamic) -> None:
        image, values, count = dynamic.image, dynamic.values, count_symbols(dynamic)
        self._dynamic = dynamic
        self._codec = codec = image.codec
        self.data = b""
        self.versions = array("H", [c.VER_NDX_GLOBAL]) * count
        if not count:
            return
        self.data = image.read(values[c.DT_SYMTAB], count * codec.symbol.size, "the symbol table")
        if c.DT_VERSYM in values:
            data = image.read(values[c.DT_VERSYM], 2 * count, "the symbol version table")
            self.versions = codec.unpack_numbers(data, 2)

    @property
    def name_offsets(self) -> Sequence[int]:
        """Where each symbol's name is in the string table."""
        return self._codec.unpack_numbers(self.data, 4)[:: self._codec.symbol.size // 4]

    @functools.cached_property
    def names(self) -> list[str]:
        """Each symbol's name."""
        return self._dynamic.strings.get_all(self.name_offsets) if self.data else []

    def is_defined(self, index: int) -> bool:
        """Whether the file itself provides this symbol."""
        layout = self._codec.symbol
        return bool(layout.unpack_from(self.data, index * layout.size)[2] != c.SHN_UNDEF)
