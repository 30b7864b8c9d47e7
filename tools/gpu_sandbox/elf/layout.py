"""Decides where each changed table and the program headers go."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gpu_sandbox.elf import constants as c
from gpu_sandbox.elf.annex import find_annex, headers_at, place_annex
from gpu_sandbox.elf.codec import ProgramHeader, SectionHeader, round_up
from gpu_sandbox.elf.header_room import Room, find_room
from gpu_sandbox.elf.image import Image
from gpu_sandbox.elf.remnants import find_remnants
from gpu_sandbox.elf.tables import Table, overlap


@dataclass(frozen=True)
class Layout:
    """The shape of the edited file."""

    segments: list[ProgramHeader]
    """The program headers. Those that point to tables still have their old values."""
    phoff: int
    shoff: int
    annex: ProgramHeader | None
    """The appended segment, if it has to be written."""
    moves: Mapping[Table, Table]
    added_sections: tuple[SectionHeader, ...] = ()


def lay_out(
    image: Image,
    tables: Sequence[Table],
    segments: Sequence[ProgramHeader],
    outgrown: Mapping[Table, int],
    page_size: int,
) -> Layout:
    """Find places for `segments`, the headers wanted so far, and for tables with new sizes."""
    header, end = image.header, image.source.size
    if not outgrown:
        kept = _without_spares(image, segments, header.phnum)
        room = _room_for(image, tables, len(kept))
        if room == Room():
            return Layout(_resized(image, kept), header.phoff, header.shoff, None, {})

    others, sizes, headers_stay = list(segments), dict(outgrown), True
    if old := find_annex(image, tables):
        others.remove(old)
        inside = [each for each in tables if overlap(each.offset, each.size, old.offset, old.size)]
        sizes = {each: each.size for each in inside} | sizes
        headers_stay = not old.offset <= header.phoff < old.offset + old.size
        page_size = max(page_size, old.align)
        if old.offset + old.size == end:
            end = old.offset
        else:  # Something follows it now. At the same place in a page, it keeps its address.
            end += (old.offset - end) % max(old.align, 1)
    count = len(_without_spares(image, others, header.phnum - 1)) + 1
    room = _room_for(image, tables, count) if headers_stay else None
    if room is None:
        # Without PT_PHDR, glibc can look for moved headers in a page that it has cleared for .bss.
        if all(each.type != c.PT_PHDR for each in others):
            others.insert(0, ProgramHeader(c.PT_PHDR, c.PF_R, 0, 0, 0, 0, 0, image.codec.word_size))
    else:
        others = _without_spares(image, others, header.phnum - 1)
        sizes = {each: each.size for each in room.tables} | sizes

    loads = [each for each in others if each.type == c.PT_LOAD]
    if not loads:
        raise image.source.damaged("it has no segment of its own")
    shoff, remnants = header.shoff, tuple(find_remnants(image, loads, sizes))
    if remnants or (room is not None and room.section_headers):
        shoff = round_up(end, image.codec.word_size)
        end = shoff + (len(image.sections) + len(remnants)) * header.shentsize
    header_bytes = (len(others) + 1) * header.phentsize if room is None else 0
    annex, moves = place_annex(
        image, loads, sizes, start=end, page_size=page_size, header_bytes=header_bytes
    )
    # Loadable segments must be listed in the order of their addresses.
    others.insert(max(i for i, each in enumerate(others) if each.type == c.PT_LOAD) + 1, annex)
    phoff, others = header.phoff, _resized(image, others)
    if room is None:
        phoff = annex.offset + headers_at(annex.offset)
        others = [_moved_with_headers(each, annex, phoff) for each in others]
    return Layout(others, phoff, shoff, annex, moves, remnants)


def _moved_with_headers(segment: ProgramHeader, annex: ProgramHeader, phoff: int) -> ProgramHeader:
    if segment.type != c.PT_PHDR:
        return segment
    address = annex.address + phoff - annex.offset
    return segment._replace(offset=phoff, address=address, physical=address)


def _without_spares(
    image: Image, segments: Sequence[ProgramHeader], limit: int
) -> list[ProgramHeader]:
    """Give up headers that nothing reads, until there are at most `limit`."""
    kept, first = list(segments), image.loads[0]
    # PT_PHDR tells a program's loader where the kernel put it. In a library, the loader finds
    # headers that are in the first segment without it.
    is_library = image.segment(c.PT_DYNAMIC) and not image.segment(c.PT_INTERP)
    is_spare = is_library and first.offset <= image.header.phoff < first.offset + first.size
    for kind in (c.PT_NULL, c.PT_PHDR) if is_spare else (c.PT_NULL,):
        for spare in [each for each in kept if each.type == kind][: max(0, len(kept) - limit)]:
            kept.remove(spare)
    return kept


def _room_for(image: Image, tables: Sequence[Table], count: int) -> Room | None:
    extra = count - image.header.phnum
    return find_room(image, tables, extra) if extra > 0 else Room()


def _resized(image: Image, segments: list[ProgramHeader]) -> list[ProgramHeader]:
    """Make `PT_PHDR` cover the whole table."""
    if len(segments) == image.header.phnum:
        return segments
    size = len(segments) * image.header.phentsize
    return [
        each._replace(size=size, memory_size=size) if each.type == c.PT_PHDR else each
        for each in segments
    ]
