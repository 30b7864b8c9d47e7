"""The tables of symbol versions that a file needs and defines."""

import struct
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from gpu_sandbox.elf import constants as c
from gpu_sandbox.elf.codec import Codec
from gpu_sandbox.elf.dynamic import Dynamic


class NeededVersion(NamedTuple):
    """`Elf_Vernaux`. Symbols refer to it by `number`; `name` is a string's offset."""

    hash: int
    flags: int
    number: int
    name: int


class Need(NamedTuple):
    """`Elf_Verneed`: the versions asked of one library. `file` is a string's offset."""

    file: int
    versions: tuple[NeededVersion, ...]


class Definition(NamedTuple):
    """`Elf_Verdef`, with the offsets of its own name and then of its parents' names."""

    flags: int
    number: int
    names: tuple[int, ...]


class _TableWalker:
    """Follows the linked lists of one version table, and learns its size on the way."""

    def __init__(self, dynamic: Dynamic, tag: int) -> None:
        self._image = dynamic.image
        self._records_left = c.VERSYM_INDEX
        self.start = dynamic.values.get(tag)
        self.size = 0

    def chain(self, layout: struct.Struct, position: int) -> Iterator[tuple[int, Sequence[Any]]]:
        """Each record with its position. A record's last field leads to the next."""
        while self.start is not None:
            self._records_left -= 1
            if self._records_left < 0:
                raise self._image.source.damaged("a version table has no end")
            data = self._image.read(self.start + position, layout.size, "a version table")
            record = layout.unpack(data)
            self.size = max(self.size, position + layout.size)
            yield position, record
            if not record[-1]:
                return
            position += record[-1]


def read_needs(dynamic: Dynamic) -> tuple[list[Need], int]:
    """The version needs, and the size of their table."""
    codec, walk, needs = dynamic.image.codec, _TableWalker(dynamic, c.DT_VERNEED), []
    for position, (_, count, file, first, _) in walk.chain(codec.verneed, 0):
        records = walk.chain(codec.vernaux, position + first) if count else ()
        needs.append(Need(file, tuple(NeededVersion(*record[:4]) for _, record in records)))
    return needs, walk.size


def read_definitions(dynamic: Dynamic) -> tuple[list[Definition], int]:
    """The version definitions, and the size of their table."""
    codec, walk, definitions = dynamic.image.codec, _TableWalker(dynamic, c.DT_VERDEF), []
    for position, (_, flags, number, _, _, first, _) in walk.chain(codec.verdef, 0):
        names = tuple(record[0] for _, record in walk.chain(codec.verdaux, position + first))
        definitions.append(Definition(flags, number, names))
    return definitions, walk.size


def pack_needs(codec: Codec, needs: Sequence[Need]) -> bytes:
    """Encode version needs, each followed by its versions."""
    parts, size = [], codec.verneed.size
    for left, need in zip(range(len(needs), 0, -1), needs, strict=True):
        count = len(need.versions)
        following = size * (1 + count) if left > 1 else 0
        parts.append(codec.verneed.pack(1, count, need.file, size, following))
        for number, version in enumerate(need.versions, 1):
            parts.append(codec.vernaux.pack(*version, size if number < count else 0))
    return b"".join(parts)
