"""Edits of the library search path."""

from collections.abc import Sequence

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.elf import constants as c
from gpu_sandbox.elf.draft import Draft
from gpu_sandbox.elf.edits import Edits
from gpu_sandbox.elf.image import Image, open_image
from gpu_sandbox.elf.old_paths import erase_unused_paths

_TAGS = {"rpath": c.DT_RPATH, "runpath": c.DT_RUNPATH}


def edit_rpath(draft: Draft, edits: Edits) -> None:
    """Make the rpath edits. Where a file has both tags, the loader reads only `DT_RUNPATH`."""
    present = [tag for tag in (c.DT_RUNPATH, c.DT_RPATH) if draft.value(tag) is not None]
    old = draft.text(present[0]) if present else None
    new = _edited_path(draft, old, edits)
    if new is None:
        draft.remove(present)
        return
    # Even an empty DT_RUNPATH turns off the DT_RPATH of the program, so none is ever added.
    if not new and not present:
        return
    if edits.rpath_tag and (new or edits.rpath_tag == "rpath" or c.DT_RUNPATH in present):
        tag = _TAGS[edits.rpath_tag]
        if present:
            draft.remove(present[1:])
            draft.entries = [(tag if each == present[0] else each, v) for each, v in draft.entries]
        present = [tag]
    if new != old:
        _set_path(draft, present or [c.DT_RUNPATH], new)


def _set_path(draft: Draft, tags: Sequence[int], path: str) -> None:
    """Put the new path where the old one was if it fits: then no table has to move."""
    for tag in tags:
        draft.set_value(tag, 0)
    erase_unused_paths(draft)
    offset = draft.strings.replace_erased(path) or draft.strings.add(path)
    for tag in tags:
        draft.set_value(tag, offset)


def _edited_path(draft: Draft, path: str | None, edits: Edits) -> str | None:
    if edits.remove_rpath:
        return None
    if edits.set_rpath is not None:
        path = edits.set_rpath
    entries = path.split(":") if path else []
    # An empty entry would stand for the working directory.
    added = dict.fromkeys(filter(None, ":".join(edits.add_rpath).split(":")))
    known = set(entries)
    entries += [each for each in added if each not in known]
    unwanted = {entry for text in edits.remove_rpath_entries for entry in text.split(":")}
    kept = [each for each in entries if each not in unwanted]
    if not kept and (entries or path is None):
        return None
    if edits.shrink_rpath:
        kept = _entries_in_use(draft, kept, tuple(edits.allowed_rpath_prefixes))
    return ":".join(kept)


def _entries_in_use(draft: Draft, entries: Sequence[str], prefixes: tuple[str, ...]) -> list[str]:
    missing, kept = set(draft.needed().values()), []
    for entry in filter(None, entries):
        if not entry.startswith("/"):  # What `$ORIGIN/lib` will hold cannot be known here.
            kept.append(entry)
        elif not prefixes or entry.startswith(prefixes):
            found = {
                name
                for name in missing
                if _is_compatible_library(draft.dynamic.image, f"{entry}/{name}")
            }
            if found:
                kept.append(entry)
                missing -= found
    return kept


def _is_compatible_library(image: Image, path: str) -> bool:
    """Whether the loader would take the file at `path` as a library for `image`."""
    try:
        with open_image(path) as other:
            same_class = other.header.ident[4:6] == image.header.ident[4:6]
            return same_class and other.header.machine == image.header.machine
    except GpuSandboxError:
        return False
