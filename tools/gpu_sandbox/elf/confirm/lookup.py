"""Looks each export up in the hash tables, as the loader does."""

from collections.abc import Iterator

from gpu_sandbox.elf.confirm.view import GnuHash, SysvHash, View


def lookup_faults(view: View) -> Iterator[str]:
    """Describe each export that a hash table does not lead to."""
    for index, symbol in enumerate(view.meaning.symbols):
        is_export = symbol.section != 0 and symbol.info >> 4 != 0
        name = symbol.name.encode("utf-8", "surrogateescape")
        if is_export and view.gnu_hash and not _gnu_finds(view.gnu_hash, view.bits, name, index):
            yield f"the GNU hash table does not find {symbol.name}"
        if is_export and view.sysv_hash and not _sysv_finds(view.sysv_hash, name, index):
            yield f"the SysV hash table does not find {symbol.name}"


def _gnu_finds(table: GnuHash, bits: int, name: bytes, index: int) -> bool:
    if not table.bloom or not table.buckets:
        return False
    key = 5381
    for byte in name:
        key = ((key << 5) + key + byte) % 2**32
    word = table.bloom[key // bits % len(table.bloom)]
    if not (word >> key % bits) & (word >> (key >> table.shift) % bits) & 1:
        return False
    start = table.buckets[key % len(table.buckets)]
    if not table.first <= start <= index < table.first + len(table.values):
        return False
    *passed, found = table.values[start - table.first : index - table.first + 1]
    return found >> 1 == key >> 1 and not any(value & 1 for value in passed)


def _sysv_finds(table: SysvHash, name: bytes, index: int) -> bool:
    buckets, chains, _ = table
    key = 0
    for byte in name:
        key = (key * 16 + byte) % 2**32
        top = key & 0xF0000000
        key ^= top | top >> 24
    at = buckets[key % len(buckets)] if buckets else 0
    for _ in chains:
        if at == index or not 0 < at < len(chains):
            break
        at = chains[at]
    return at == index
