"""Erases the paths that a file no longer uses.

Nix and other scanners search a file's bytes for paths, and take each for a dependency.
"""

from collections.abc import Iterator, Sequence

from gpu_sandbox.elf import constants as c
from gpu_sandbox.elf.codec import Entry
from gpu_sandbox.elf.draft import Draft
from gpu_sandbox.elf.dynamic import Dynamic
from gpu_sandbox.elf.strings import Strings, encode
from gpu_sandbox.elf.tables import INTERPRETER, Table
from gpu_sandbox.elf.versions import read_definitions

_RPATH_TAGS = (c.DT_RPATH, c.DT_RUNPATH)
_EDITED_TAGS = (c.DT_NEEDED, c.DT_SONAME, *_RPATH_TAGS)
_STRING_TAGS = (*_EDITED_TAGS, *c.OTHER_STRING_TAGS)


def erase_unused_paths(draft: Draft) -> None:
    """Erase dropped paths from the draft's string table, except for bytes that a name shares."""
    in_use = {value for tag, value in draft.entries if tag in _EDITED_TAGS}
    original = draft.dynamic.entries
    if dropped := _paths(draft.strings, [each for each in original if each[1] not in in_use]):
        draft.strings.erase(dropped, _string_references(draft))


def paths_left_behind(draft: Draft) -> list[str]:
    """The dropped paths that could not be erased."""
    strings = draft.strings
    in_use = "\0".join(_paths(strings, draft.entries).values())
    original = _paths(draft.dynamic.strings, draft.dynamic.entries)
    return [path for at, path in original.items() if path not in in_use and strings.get(at) == path]


def paths_in_table(dynamic: Dynamic, table: Table) -> Iterator[tuple[int, int]]:
    """The start and end in the file of each path in one of the original's tables."""
    if table.key == INTERPRETER:
        yield table.offset, table.offset + len(encode(dynamic.interpreter or ""))
    elif table.key == c.DT_STRTAB:
        for at, path in _paths(dynamic.strings, dynamic.entries).items():
            yield table.offset + at, table.offset + at + len(encode(path))


def _paths(strings: Strings, entries: Sequence[Entry]) -> dict[int, str]:
    """The strings of these entries that name a place on some machine, by their offsets."""
    named = [(tag, at) for tag, at in entries if tag in _EDITED_TAGS]
    texts = strings.get_all(at for _, at in named)
    return {at: text for (tag, at), text in zip(named, texts, strict=True) if _is_path(tag, text)}


def _is_path(tag: int, text: str) -> bool:
    if tag not in _RPATH_TAGS:
        return text.startswith("/")
    # An entry that starts at the file's own folder says nothing about any machine.
    return any(each and not each.startswith(("$ORIGIN", "${ORIGIN}")) for each in text.split(":"))


def _string_references(draft: Draft) -> list[int]:
    """The offset of every string that is in use."""
    return [
        *(value for tag, value in draft.entries if tag in _STRING_TAGS),
        *draft.symbols.name_offsets,
        *(need.file for need in draft.needs),
        *(version.name for need in draft.needs for version in need.versions),
        *(name for each in read_definitions(draft.dynamic)[0] for name in each.names),
    ]
