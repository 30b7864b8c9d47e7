"""Finds room for more program headers where the table already is.

Moving the table is the last resort: tools that rewrite a file later, older versions of `strip`
among them, expect it to follow the file header. So a spare header is used, or else the table grows
over the metadata after it, which moves. A table that must move goes past the end of `.bss`, with
padding, so that kernels before 5.18 find it.
"""

from collections.abc import Sequence
from typing import NamedTuple

from gpu_sandbox.elf import constants as c
from gpu_sandbox.elf.codec import round_up
from gpu_sandbox.elf.image import Image, has_contents
from gpu_sandbox.elf.notes import build_id_segment
from gpu_sandbox.elf.tables import DYNAMIC, Table, overlap

_MAX_PADDING = 16
_NOTE_ALIGN = 8


class Room(NamedTuple):
    """What must get out of the way of the longer table."""

    tables: tuple[Table, ...] = ()
    section_headers: bool = False
    build_id: tuple[Table, Table] | None = None
    """The old and new place of the build ID's notes, if they only move up behind the table."""


def find_room(image: Image, tables: Sequence[Table], count: int) -> Room | None:
    """Room for `count` headers in all, or `None` if code or data is in the way."""
    header, extra = image.header, count - image.header.phnum
    if extra <= 0:
        return Room()
    start, size = header.phoff + header.phnum * header.phentsize, extra * header.phentsize
    room, note = _clear_range(image, tables, start, size), build_id_segment(image)
    if room is None or note is None:
        return room
    # Core dumps include only the first page, so other tables leave to let the build ID stay.
    for old in room.tables:
        if old.holds(note.offset, note.size):
            step = round_up(start + size - old.offset, _NOTE_ALIGN)
            new = old._replace(offset=old.offset + step, address=old.address + step)
            if larger := _clear_range(image, tables, start, new.end - start):
                return larger._replace(build_id=(old, new))
    return room


def _clear_range(image: Image, tables: Sequence[Table], start: int, size: int) -> Room | None:
    """What must move to free `size` bytes at `start`, the end of the program headers."""
    header = image.header
    # All of the table must be mapped by one segment, or else none of it.
    length = start + size - header.phoff
    touched = [
        each for each in image.loads if overlap(each.offset, each.size, header.phoff, length)
    ]
    if start + size > image.source.size or any(
        each.offset > header.phoff or each.offset + each.size < start + size for each in touched
    ):
        return None
    moving = tuple(each for each in tables if overlap(start, size, each.offset, each.size))
    # Code may read `_DYNAMIC`, so the old dynamic table must stay whole.
    if any(each.key == DYNAMIC for each in moving):
        return None
    claimed = [(start, size), *((each.offset, each.size) for each in moving)]
    for offset, length in used_ranges(image):
        if any(overlap(offset, length, *each) for each in claimed) and not any(
            each.holds(offset, length) for each in moving
        ):
            return None
    if not _sections_are_complete(image, tables) and not _only_padding_between(
        image, moving, start, start + size, mapped=bool(touched)
    ):
        return None
    return Room(moving, overlap(start, size, header.shoff, len(image.sections) * header.shentsize))


def used_ranges(image: Image) -> list[tuple[int, int]]:
    """The file range of everything that a header names, other than containers of other things."""
    ranges = [(each.offset, each.size) for each in image.segments if each.type not in c.CONTAINERS]
    return ranges + [(each.offset, each.size) for each in image.sections if has_contents(each)]


def _sections_are_complete(image: Image, tables: Sequence[Table]) -> bool:
    """Whether bytes in no section can be taken for unused."""
    starts = {each.offset for each in image.sections if has_contents(each)}
    return bool(starts) and all(each.offset in starts for each in tables)


def _only_padding_between(
    image: Image, tables: Sequence[Table], start: int, end: int, *, mapped: bool
) -> bool:
    """Whether the range holds nothing but the tables and the zeros that align them."""
    gaps = []
    for table in tables:
        gaps.append((start, table.offset))
        start = table.end
    if start < end and mapped:  # Zeros that no table follows may be the program's data.
        return False
    return all(
        (stop - at < _MAX_PADDING or not mapped)
        and not any(image.source.read(at, stop - at, "padding"))
        for at, stop in [*gaps, (start, end)]
        if at < stop
    )
