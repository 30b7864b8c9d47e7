"""Reads notes, to learn which can move and which holds the build ID."""

from collections.abc import Iterator

from gpu_sandbox.elf import constants as c
from gpu_sandbox.elf.codec import ProgramHeader, round_up
from gpu_sandbox.elf.image import Image

# Other owners' notes may hold offsets from themselves, as Crashpad's and HWASan's do.
_MOVABLE_OWNERS = (b"GNU", b"Go", b"FDO", b"Android", b"FreeBSD", b"NetBSD", b"OpenBSD", b"SuSE")
_BUILD_ID = (b"GNU", 3)
_RESOLUTION_CACHE = (b"NixOS", 0x63A86CB6)
# Notes past these limits are left where they are.
_MAX_SEGMENTS, _MAX_BYTES = 32, 1 << 14


def note_segments(image: Image) -> list[ProgramHeader]:
    """The `PT_NOTE` headers."""
    return [each for each in image.segments if each.type == c.PT_NOTE][:_MAX_SEGMENTS]


def is_movable(image: Image, segment: ProgramHeader) -> bool:
    """Whether the segment holds only notes that mean the same at any address."""
    owners = (owner for owner, _ in _notes(image, segment))
    return segment.size <= _MAX_BYTES and all(owner in _MOVABLE_OWNERS for owner in owners)


def build_id_segment(image: Image) -> ProgramHeader | None:
    """The segment with the build ID, if it is in the first page, which core dumps include."""
    early = (each for each in note_segments(image) if each.offset + each.size <= c.SMALLEST_PAGE)
    return next((each for each in early if _BUILD_ID in _notes(image, each)), None)


def has_resolution_cache(image: Image) -> bool:
    """Whether `patchelf --build-resolution-cache` has recorded where the libraries are."""
    return any(_RESOLUTION_CACHE in _notes(image, each) for each in note_segments(image))


def _notes(image: Image, segment: ProgramHeader) -> Iterator[tuple[bytes, int]]:
    """The owner and type of each note."""
    data = image.source.read(segment.offset, min(segment.size, _MAX_BYTES), "a note")
    layout, position = image.codec.note, 0
    while position + layout.size <= len(data):
        name_size, size, kind = layout.unpack_from(data, position)
        if not name_size:  # Padding between notes of different alignments.
            position += 4
            continue
        position += layout.size
        yield data[position : position + name_size].rstrip(b"\0"), kind
        position += round_up(name_size, 4) + round_up(size, 4)
