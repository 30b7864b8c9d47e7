"""Warnings about what an edit does besides what was asked, where that cannot be avoided."""

from collections.abc import Iterator

from gpu_sandbox.elf import constants as c
from gpu_sandbox.elf.draft import Draft
from gpu_sandbox.elf.header_room import used_ranges
from gpu_sandbox.elf.image import Image
from gpu_sandbox.elf.layout import Layout
from gpu_sandbox.elf.notes import build_id_segment
from gpu_sandbox.elf.old_paths import paths_left_behind


def side_effects(draft: Draft, layout: Layout) -> Iterator[str]:
    """The text of each warning."""
    image = draft.dynamic.image
    if layout.appended and (size := _payload_size(image)):
        yield (
            f"the {size} bytes after the ELF contents are no longer at the end of the file. "
            "If the program reads a payload or signature from there, append it after editing."
        )
    if _loses_build_id(image, layout):
        yield (
            "the build ID can no longer be found from the file's first page, so core dumps will "
            "not identify this file. To keep it, link again with these settings."
        )
    if draft.entries != draft.dynamic.entries:
        for path in paths_left_behind(draft):
            yield f"the old path {path} stays in the file, because another name shares its bytes."
    if draft.rename_requested and not draft.renamed:
        yield "no symbol was renamed: the file has none of the old names. Compare with `nm -D`."


def _payload_size(image: Image) -> int:
    """How many bytes follow all that the headers describe. Zeros at the very end are padding."""
    header, source = image.header, image.source
    ranges = [
        (header.phoff, header.phnum * header.phentsize),
        (header.shoff, len(image.sections) * header.shentsize),
        *((each.offset, each.size) for each in image.loads),
        *used_ranges(image),
    ]
    size = max(0, source.size - max(offset + size for offset, size in ranges if size))
    tail = min(size, c.SMALLEST_PAGE)
    return size if any(source.read(source.size - tail, tail, "its end")) else 0


def _loses_build_id(image: Image, layout: Layout) -> bool:
    note = build_id_segment(image)
    if not note or not layout.appended or image.header.phoff >= c.SMALLEST_PAGE:
        return False
    moved = (new for old, new in layout.places.items() if old.holds(note.offset, note.size))
    return layout.phoff != image.header.phoff or any(new.end > c.SMALLEST_PAGE for new in moved)
