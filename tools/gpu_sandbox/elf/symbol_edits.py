"""Renaming symbols and clearing their versions."""

from collections.abc import Collection, Iterator, Mapping

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.elf import constants as c
from gpu_sandbox.elf.draft import Draft


def _names(draft: Draft) -> Iterator[tuple[int, str]]:
    """Each symbol's number, and its name after the renames so far."""
    return ((i, draft.renamed.get(i, name)) for i, name in enumerate(draft.symbols.names))


def clear_versions(draft: Draft, names: Collection[str]) -> None:
    """Make symbols unversioned."""
    table, defined = draft.symbols, set()
    for index, name in _names(draft):
        if name not in names:
            continue
        if table.is_defined(index):
            if name in defined:
                raise GpuSandboxError(
                    draft.path,
                    f"defines several versions of {name}, which only their versions tell apart",
                    "Clear the version in the files that import it.",
                )
            defined.add(name)
        if table.versions[index] > c.VER_NDX_GLOBAL:
            draft.unversioned.add(index)


def rename_symbols(draft: Draft, renames: Mapping[str, str]) -> None:
    """Rename symbols. The version of an import belongs to its old name, so it goes."""
    draft.rename_requested |= any(old != new for old, new in renames.items())
    hits = {i: name for i, name in _names(draft) if renames.get(name, name) != name}
    sources: dict[str, str] = {}
    for old in hits.values():
        if (other := sources.setdefault(renames[old], old)) != old:
            raise _collision(draft, f"{other} and {old} would both be named {renames[old]}")
    for index, name in _names(draft):
        if name in sources and index not in hits:
            raise _collision(draft, f"{sources[name]} cannot become {name}, which already exists")
    imported = {each.number & c.VERSYM_INDEX for need in draft.needs for each in need.versions}
    for index, old in hits.items():
        draft.renamed[index] = renames[old]
        if draft.symbols.versions[index] & c.VERSYM_INDEX in imported:
            draft.unversioned.add(index)


def _collision(draft: Draft, cause: str) -> GpuSandboxError:
    return GpuSandboxError(draft.path, f"symbols collide: {cause}", "Choose another name.")
