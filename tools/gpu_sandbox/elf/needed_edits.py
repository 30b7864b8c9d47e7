"""Edits of the needed libraries, which the version needs must follow."""

from collections.abc import Collection, Mapping, Sequence

from gpu_sandbox.elf import constants as c
from gpu_sandbox.elf.draft import Draft


def remove_needed(draft: Draft, names: Collection[str]) -> None:
    """Drop libraries. The loader aborts on a version need whose library it did not load."""
    _drop_entries(draft, names)
    files = draft.strings.get_all(need.file for need in draft.needs)
    gone = [need for need, file in zip(draft.needs, files, strict=True) if file in names]
    if gone:
        numbers = {each.number & c.VERSYM_INDEX for need in gone for each in need.versions}
        versions = enumerate(draft.symbols.versions)
        draft.unversioned.update(i for i, number in versions if number & c.VERSYM_INDEX in numbers)
        kept = zip(draft.needs, files, strict=True)
        draft.needs = [need for need, file in kept if file not in names]


def add_needed(draft: Draft, names: Sequence[str]) -> None:
    """Put libraries first, where their symbols win over those of the others."""
    wanted, needed = list(dict.fromkeys(names)), list(draft.needed().values())
    if needed != wanted + [name for name in needed if name not in wanted]:
        _drop_entries(draft, set(wanted))
        offsets = draft.strings.add_all(wanted)
        draft.entries[:0] = [(c.DT_NEEDED, offsets[name]) for name in wanted]


def replace_needed(draft: Draft, replacements: Mapping[str, str]) -> None:
    """Rename libraries, in the version needs too."""
    needed = draft.needed()
    files = draft.strings.get_all(need.file for need in draft.needs)
    present = {*needed.values(), *files}
    changes = {old: new for old, new in replacements.items() if old in present and old != new}
    offsets = draft.strings.add_all(changes.values())
    for place, name in needed.items():
        if name in changes:
            draft.entries[place] = (c.DT_NEEDED, offsets[changes[name]])
    draft.needs = [
        need._replace(file=offsets[changes[file]]) if file in changes else need
        for need, file in zip(draft.needs, files, strict=True)
    ]


def _drop_entries(draft: Draft, names: Collection[str]) -> None:
    places = {place for place, name in draft.needed().items() if name in names}
    draft.entries = [entry for place, entry in enumerate(draft.entries) if place not in places]
