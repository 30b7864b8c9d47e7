"""The two hash tables through which the loader finds a symbol by name.

Both are rebuilt at their old size, and only the new names are hashed: the old table already
tells the bucket of every other symbol.
"""

from collections.abc import Mapping, Sequence

from gpu_sandbox.elf import constants as c
from gpu_sandbox.elf.image import Image
from gpu_sandbox.elf.strings import encode

MAX_SYMBOLS = 1 << 22


def check_count(image: Image, count: int) -> int:
    """Return a number of symbols or buckets, unless it is past the limit."""
    if count > MAX_SYMBOLS:
        raise image.source.too_large(f"it has over {MAX_SYMBOLS} dynamic symbols")
    return count


def gnu_hash(name: str) -> int:
    value = 5381
    for byte in encode(name):
        value = (value * 33 + byte) & 0xFFFFFFFF
    return value


def sysv_hash(name: str) -> int:
    value = 0
    for byte in encode(name):
        value = (value << 4) + byte
        value = (value ^ (value >> 24 & 0xF0)) & 0x0FFFFFFF
    return value


class GnuHash:
    """`DT_GNU_HASH`. It covers the symbols from `first` to `end`, which lie in bucket order."""

    _WHAT = "the GNU hash table"

    def __init__(self, image: Image, address: int) -> None:
        self._image, self._address = image, address
        codec = image.codec
        count, self.first, words, self._shift = self._numbers(0, 4)
        self._buckets_at = 16 + words * codec.word_size
        self._buckets = self._numbers(self._buckets_at, check_count(image, count))
        self._chains_at = self._buckets_at + 4 * count
        self.end = self._find_end()
        self.size = self._chains_at + 4 * (self.end - self.first)

    def _numbers(self, position: int, count: int) -> Sequence[int]:
        data = self._image.read(self._address + position, 4 * count, self._WHAT)
        return self._image.codec.unpack_numbers(data, 4)

    def _find_end(self) -> int:
        index = max(self._buckets, default=0)
        if not index:
            return self.first
        if index < self.first:
            raise self._image.source.damaged(f"{self._WHAT} names a symbol that it does not cover")
        while True:
            position = self._chains_at + 4 * (check_count(self._image, index) - self.first)
            load = self._image.load_at(self._address + position, 4, self._WHAT)
            left = (load.address + load.size - self._address - position) // 4
            for value in self._numbers(position, min(left, 4096)):
                index += 1
                if value & 1:
                    return index

    def rebuild(self, names: Mapping[int, str]) -> tuple[bytes, list[int]]:
        """The table once symbols have these new names, and the order that it needs them in."""
        codec, count, first = self._image.codec, len(self._buckets), self.first
        head = self._image.read(self._address, self._buckets_at, self._WHAT)
        bloom = codec.unpack_numbers(head[16:], codec.word_size)
        if not bloom:
            raise self._image.source.damaged(f"{self._WHAT} has no Bloom filter")
        values = list(self._numbers(self._chains_at, self.end - first))
        bucket_of = self._bucket_of_each_symbol(values)
        for index, name in names.items():
            if first <= index < self.end:
                value = values[index - first] = gnu_hash(name)
                bucket_of[index - first] = value % count
                # The old name's bits stay: others may share them, and a spare bit is harmless.
                bits = 1 << value % codec.bits | 1 << (value >> self._shift) % codec.bits
                bloom[value // codec.bits % len(bloom)] |= bits
        order = sorted(range(len(values)), key=bucket_of.__getitem__)
        buckets, chains = [0] * count, [values[old] & ~1 for old in order]
        for new, old in enumerate(order):
            if not buckets[bucket_of[old]]:
                buckets[bucket_of[old]] = first + new
                chains[new - 1] |= 1  # Ends the chain before; the first pass ends the last.
        filter_bytes = codec.pack_numbers(bloom, codec.word_size)
        data = head[:16] + filter_bytes + codec.pack_numbers(buckets + chains, 4)
        return data, [first + old for old in order]

    def _bucket_of_each_symbol(self, values: Sequence[int]) -> list[int]:
        """The bucket of each covered symbol."""
        starts = {index: bucket for bucket, index in enumerate(self._buckets) if index}
        bucket_of, current = [], None
        for index, value in enumerate(values, self.first):
            current = starts.get(index, current)
            if current is None:
                raise self._image.source.damaged(f"{self._WHAT} has a chain with no bucket")
            bucket_of.append(current)
            if value & 1:
                current = None
        return bucket_of


class SysvHash:
    """`DT_HASH`. It covers all `count` symbols, in any order."""

    _WHAT = "the hash table"

    def __init__(self, image: Image, address: int) -> None:
        self._image, self._address = image, address
        wide = image.codec.bits == 64 and image.header.machine in (c.EM_S390, c.EM_ALPHA)
        self._width = 8 if wide else 4
        head = image.read(address, 2 * self._width, self._WHAT)
        self._buckets, self.count = image.codec.unpack_numbers(head, self._width)
        check_count(image, max(self._buckets, self.count))
        self.size = (2 + self._buckets + self.count) * self._width

    def rebuild(self, names: Mapping[int, str], order: Sequence[int]) -> bytes:
        """The table once symbols have these new names and lie in `order`."""
        bucket_of = self._bucket_of_each_symbol()
        if not self._buckets or len(order) != self.count:
            raise self._image.source.damaged(f"{self._WHAT} does not match the symbols")
        for index, name in names.items():
            bucket_of[index] = sysv_hash(name) % self._buckets
        buckets, chains = [0] * self._buckets, [0] * self.count
        for new, old in enumerate(order):
            if (current := bucket_of[old]) is not None:
                chains[new], buckets[current] = buckets[current], new
        numbers = [self._buckets, self.count, *buckets, *chains]
        return self._image.codec.pack_numbers(numbers, self._width)

    def _bucket_of_each_symbol(self) -> list[int | None]:
        """The bucket of each symbol that is in one."""
        data = self._image.read(self._address, self.size, self._WHAT)
        numbers = self._image.codec.unpack_numbers(data, self._width)
        chains = numbers[2 + self._buckets :]
        bucket_of: list[int | None] = [None] * self.count
        for bucket, index in enumerate(numbers[2 : 2 + self._buckets]):
            while index:
                if index >= self.count or bucket_of[index] is not None:
                    raise self._image.source.damaged(f"{self._WHAT} has a broken chain")
                bucket_of[index] = bucket
                index = chains[index]
        return bucket_of
