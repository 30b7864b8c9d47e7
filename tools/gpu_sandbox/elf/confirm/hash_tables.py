"""Looks each export up in the hash tables, as the loader does.

They are read here, because LIEF misreads those of big-endian files and those that end a file.
"""

import struct
from collections.abc import Iterator

from gpu_sandbox.elf.confirm.headers import Headers
from gpu_sandbox.elf.confirm.view import View


class _Table:
    """Reads a table's parts one after another, and keeps their bytes."""

    def __init__(self, headers: Headers, address: int) -> None:
        self._headers, self._address = headers, address
        self.data = b""

    def take(self, count: int, code: str) -> tuple[int, ...]:
        source, size = self._headers.source, count * struct.calcsize("<" + code)
        offset = self._headers.offset_of(self._address + len(self.data), size)
        if offset is None:
            raise source.damaged("a hash table lies outside the loaded segments")
        part = source.read(offset, size, "a hash table")
        self.data += part
        return struct.unpack(f"{'<' if self._headers.ident[5] == 1 else '>'}{count}{code}", part)


class GnuTable(_Table):
    """`DT_GNU_HASH`, of a file with `symbols` symbols."""

    def __init__(self, headers: Headers, address: int, symbols: int) -> None:
        super().__init__(headers, address)
        self._bits = headers.bits
        buckets, self._first, words, self._shift = self.take(4, "I")
        self._bloom = self.take(words, "Q" if headers.bits == 64 else "I")
        self._buckets = self.take(buckets, "I")
        self._values = self.take(max(0, symbols - self._first) if any(self._buckets) else 0, "I")

    def finds(self, name: bytes, index: int) -> bool:
        """Whether a search for `name` reaches the symbol `index`."""
        if not self._bloom or not self._buckets:
            return False
        key, bits, first = 5381, self._bits, self._first
        for byte in name:
            key = ((key << 5) + key + byte) % 2**32
        word = self._bloom[key // bits % len(self._bloom)]
        if not (word >> key % bits) & (word >> (key >> self._shift) % bits) & 1:
            return False
        start = self._buckets[key % len(self._buckets)]
        if not first <= start <= index < first + len(self._values):
            return False
        *passed, found = self._values[start - first : index - first + 1]
        return found >> 1 == key >> 1 and not any(value & 1 for value in passed)


class SysvTable(_Table):
    """`DT_HASH`."""

    def __init__(self, headers: Headers, address: int) -> None:
        super().__init__(headers, address)
        code = "Q" if headers.has_wide_hash else "I"
        buckets, chains = self.take(2, code)
        self._buckets, self._chains = self.take(buckets, code), self.take(chains, code)

    def finds(self, name: bytes, index: int) -> bool:
        """Whether a search for `name` reaches the symbol `index`."""
        key = 0
        for byte in name:
            key = (key * 16 + byte) % 2**32
            top = key & 0xF0000000
            key ^= top | top >> 24
        at = self._buckets[key % len(self._buckets)] if self._buckets else 0
        for _ in self._chains:
            if at == index or not 0 < at < len(self._chains):
                break
            at = self._chains[at]
        return at == index


def hash_tables(headers: Headers, view: View) -> dict[str, GnuTable | SysvTable]:
    """The file's hash tables, by their tags."""
    tables: dict[str, GnuTable | SysvTable] = {}
    if "GNU_HASH" in view.entries:
        tables["GNU_HASH"] = GnuTable(headers, view.entries["GNU_HASH"], len(view.meaning.symbols))
    if "HASH" in view.entries:
        tables["HASH"] = SysvTable(headers, view.entries["HASH"])
    return tables


def lookup_faults(old: Headers, new: Headers, before: View, after: View) -> Iterator[str]:
    """Describe each export that a hash table does not lead to."""
    old_tables, new_tables = hash_tables(old, before), hash_tables(new, after)
    if old_tables.keys() != new_tables.keys():
        yield "a hash table was added or removed"
    for tag, table in new_tables.items():
        # With the same table, a symbol that has the same name and number is found as before.
        same = before.meaning.symbols if table.data == old_tables[tag].data else []
        for index, symbol in enumerate(after.meaning.symbols):
            is_export = symbol.section != 0 and symbol.info >> 4 != 0
            if not is_export or (index < len(same) and same[index].name == symbol.name):
                continue
            if not table.finds(symbol.name.encode("utf-8", "surrogateescape"), index):
                yield f"DT_{tag} does not lead to {symbol.name}"
