"""Placeholder sections, for segments whose only sections are tables that move.

GNU strip gives a segment with no section an offset that the loader rejects. The segment cannot
just go: code may read the old dynamic table in it.
"""

from collections.abc import Collection, Iterator, Sequence

from gpu_sandbox.elf import constants as c
from gpu_sandbox.elf.codec import ProgramHeader, SectionHeader
from gpu_sandbox.elf.image import Image
from gpu_sandbox.elf.tables import Table, overlap

_MAX_PLAIN_COUNT = 0xFF00  # From here on, the count does not fit the file header.


def placeholder_sections(
    image: Image, loads: Sequence[ProgramHeader], moving: Collection[Table]
) -> Iterator[SectionHeader]:
    """A section header for each segment whose sections all move out."""
    if not image.sections or not 0 < image.header.shnum < _MAX_PLAIN_COUNT - len(loads):
        return
    allocated = [each for each in image.sections if each.flags & c.SHF_ALLOC and each.size]
    leaving = [each for each in allocated if any(t.holds(each.offset, each.size) for t in moving)]
    for load in loads:
        if load.offset <= image.header.phoff < load.offset + load.size:
            continue
        gone = _sections_in(load, leaving)
        if gone and len(gone) == len(_sections_in(load, allocated)):
            # One byte into the old name, so `.dynstr` leaves `dynstr` and no name is added.
            name = min(gone[0].name + 1, 0xFFFFFFFF)
            yield gone[0]._replace(name=name, type=c.SHT_PROGBITS, link=0, info=0)


def _sections_in(load: ProgramHeader, sections: Sequence[SectionHeader]) -> list[SectionHeader]:
    return [s for s in sections if overlap(s.address, s.size, load.address, load.memory_size)]
