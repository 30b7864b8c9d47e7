"""Checks that the headers are sound and that only metadata changed."""

import itertools
from collections import Counter
from collections.abc import Iterator
from typing import Any

from elftools.elf.constants import P_FLAGS, SH_FLAGS

from gpu_sandbox.elf.appended_segment import PREFIX_SIZE, prefix
from gpu_sandbox.elf.confirm.hash_tables import hash_tables
from gpu_sandbox.elf.confirm.headers import Headers
from gpu_sandbox.elf.confirm.view import View

_CHUNK = 1 << 18
_PAGE = 1 << 12
_SECTION_TAGS = {
    "SHT_DYNSYM": "SYMTAB",
    "SHT_HASH": "HASH",
    "SHT_GNU_HASH": "GNU_HASH",
    "SHT_GNU_versym": "VERSYM",
    "SHT_GNU_verdef": "VERDEF",
    "SHT_GNU_verneed": "VERNEED",
}
_NOTES = ("PT_NOTE", "PT_GNU_PROPERTY")
_EDITABLE = ("PT_NULL", "PT_LOAD", "PT_PHDR", "PT_DYNAMIC", "PT_INTERP", "PT_GNU_STACK")
_RELOCATION_TAGS = {"RELA": "RELASZ", "REL": "RELSZ", "JMPREL": "PLTRELSZ"}


def header_faults(old: Headers, new: Headers, after: View) -> Iterator[str]:
    """Describe what is wrong with the edited file's headers."""
    for name in ("e_type", "e_machine", "e_entry", "e_flags", "e_shstrndx"):
        if old.file[name] != new.file[name]:
            yield f"{name} changed"
    yield from _load_faults(old, new)
    if _fixed_segments(old) != _fixed_segments(new):
        yield "a note or a segment that is not metadata changed"
    for each in new.segments:
        if each.p_type in ("PT_PHDR", "PT_DYNAMIC", "PT_INTERP") and each not in old.segments:
            if new.offset_of(each.p_vaddr, each.p_filesz) != each.p_offset:
                yield f"{each.p_type} does not lie in one segment"
            if each.p_type == "PT_PHDR" and (each.p_offset, each.p_filesz) != _table_range(new):
                yield "PT_PHDR does not describe the program headers"
    yield from _section_faults(old, new, after)


def _table_range(headers: Headers) -> tuple[int, int]:
    return headers.file.e_phoff, headers.file.e_phnum * headers.file.e_phentsize


def _linked_loads(headers: Headers) -> list[Any]:
    """The loadable segments, less the one that an earlier edit appended."""
    return [
        each
        for each in headers.of_type("PT_LOAD")
        if each.p_filesz < PREFIX_SIZE
        or headers.source.read(each.p_offset, PREFIX_SIZE, "a segment") != prefix(each.p_filesz)
    ]


def _load_faults(old: Headers, new: Headers) -> Iterator[str]:
    loads = new.of_type("PT_LOAD")
    if any(each not in loads for each in _linked_loads(old)):
        yield "a loadable segment changed"
    for below, each in itertools.pairwise(loads):
        if each in old.segments:
            continue
        page = max(_PAGE, below.p_align)
        if (each.p_offset - each.p_vaddr) % max(_PAGE, each.p_align):
            yield "the new segment's offset and address disagree"
        if each.p_vaddr // page <= (below.p_vaddr + below.p_memsz - 1) // page:
            yield "the new segment shares a page with another"
        if each.p_offset + each.p_filesz > new.source.size or each.p_flags & P_FLAGS.PF_X:
            yield "the new segment is cut off or executable"
        holds_dynamic = any(d.p_vaddr >= each.p_vaddr for d in new.of_type("PT_DYNAMIC"))
        if holds_dynamic and not each.p_flags & P_FLAGS.PF_W:
            yield "the moved dynamic table is not writable"


def _fixed_segments(headers: Headers) -> "Counter[object]":
    """The segments that no edit changes. Notes may move, so they stand for their contents."""
    return Counter(
        (
            each.p_align,
            each.p_vaddr % 8,
            headers.source.read(each.p_offset, each.p_filesz, "a note"),
        )
        if each.p_type in _NOTES
        else tuple(each[name] for name in each)
        for each in headers.segments
        if each.p_type not in _EDITABLE
    )


def _section_faults(old: Headers, new: Headers, after: View) -> Iterator[str]:
    addresses = {kind: after.entries.get(tag) for kind, tag in _SECTION_TAGS.items()}
    addresses["SHT_STRTAB"] = after.entries.get("STRTAB")
    addresses["SHT_DYNAMIC"] = next((each.p_vaddr for each in new.of_type("PT_DYNAMIC")), None)
    if len(new.sections) < len(old.sections):
        yield "a section is missing"
        return
    for number, (was, now) in enumerate(itertools.zip_longest(old.sections, new.sections)):
        loaded = now.sh_flags & SH_FLAGS.SHF_ALLOC
        changed = was is None or was != now
        if changed and (not loaded or new.offset_of(now.sh_addr, now.sh_size) != now.sh_offset):
            yield f"section {number} is not where its header says"
        if changed and now.sh_flags & SH_FLAGS.SHF_EXECINSTR:
            yield f"section {number} is code, and its header changed"
        if loaded and addresses.get(now.sh_type, now.sh_addr) != now.sh_addr:
            yield f"section {number} and the dynamic table disagree"


def byte_faults(old: Headers, new: Headers, before: View, *, reordered: bool) -> Iterator[str]:
    """Describe the first byte of the original that changed and is not metadata."""
    position = 0
    editable = sorted(_editable_ranges(old, new, before, reordered))
    for start, size in [*editable, (old.source.size, 0)]:
        end = min(start, old.source.size)
        for at in range(position, end, _CHUNK):
            length = min(_CHUNK, end - at)
            was, now = (each.source.read(at, length, "its contents") for each in (old, new))
            if was != now:
                at += next(i for i in range(length) if was[i] != now[i])
                yield f"the byte at offset {at:#x} changed, and is not metadata"
        position = max(position, start + size)


def _editable_ranges(
    old: Headers, new: Headers, before: View, reordered: bool
) -> Iterator[tuple[int, int]]:
    yield from ((0, old.file.e_ehsize), _table_range(old), _table_range(new))
    yield old.file.e_shoff, len(old.sections) * old.file.e_shentsize
    own = _linked_loads(old)
    for each in old.segments:
        if each.p_type in ("PT_DYNAMIC", "PT_INTERP", "PT_LOAD") and each not in own:
            yield each.p_offset, each.p_filesz
    yield from ((each.p_offset, each.p_filesz) for each in new.of_type("PT_NOTE"))
    yield from _edited_strings(old, before)
    for tag, size in _table_sizes(old, before, reordered).items():
        if tag in before.entries and (at := old.offset_of(before.entries[tag], 1)) is not None:
            yield at, size


def _edited_strings(headers: Headers, view: View) -> Iterator[tuple[int, int]]:
    """The strings that may be erased. Other names that share their bytes are compared as names."""
    address, size = view.entries.get("STRTAB", 0), view.entries.get("STRSZ", 0)
    if view.edited_strings and (at := headers.offset_of(address, size)) is not None:
        table = headers.source.read(at, size, "the string table")
        yield from ((at + each, table.find(0, each) - each) for each in view.edited_strings)


def _table_sizes(headers: Headers, view: View, reordered: bool) -> dict[str, int]:
    """The sizes of the tables that are edited in place."""
    count, needs = len(view.meaning.symbols), view.meaning.version_needs
    sizes = {
        "SYMTAB": count * (24 if headers.bits == 64 else 16),
        "VERSYM": count * 2,
        "VERNEED": 16 * (len(needs) + view.entries.get("VERNEEDNUM", 0)),
    }
    sizes |= {tag: len(table.data) for tag, table in hash_tables(headers, view).items()}
    if reordered:
        sizes |= {tag: view.entries.get(size, 0) for tag, size in _RELOCATION_TAGS.items()}
    return sizes
