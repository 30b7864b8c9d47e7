"""Refuses the ELF files that an edit makes no sense for or would break, and says why."""

from collections.abc import Sequence

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.elf import constants as c
from gpu_sandbox.elf.codec import Entry
from gpu_sandbox.elf.draft import Draft
from gpu_sandbox.elf.dynamic import Dynamic
from gpu_sandbox.elf.notes import has_resolution_cache

_NOT_LOADABLE = {
    "object": ("is an object file, not a linked one", "Edit the library or program instead."),
    "core": ("is a core dump", "Name a shared library or an executable."),
    "debug": ("holds only debug information", "Edit the file that it was split from."),
    "unknown": ("is an ELF file of an unknown type", "Name a shared library or an executable."),
}
_RELINK = "Leave it as it is, or link it dynamically."
# Only a dynamic loader defines these: glibc's, then musl's.
_LOADER_SYMBOLS = ("_rtld_global", "_dl_debug_addr")


def require_loadable(dynamic: Dynamic) -> None:
    """Refuse a file that is neither a library nor a program."""
    source = dynamic.image.source
    if refusal := _NOT_LOADABLE.get(dynamic.kind):
        raise GpuSandboxError(source.path, *refusal)
    if not dynamic.image.loads:
        raise source.damaged("it has no loadable segment")
    if any(each.memory_size < each.size for each in dynamic.image.loads):
        raise source.damaged("a segment is smaller in memory than in the file")


def require_dynamic(dynamic: Dynamic) -> None:
    """Refuse a file with no dynamic table."""
    if not dynamic.segment:
        cause = "is statically linked, so it has no dynamic table"
        raise GpuSandboxError(dynamic.image.source.path, cause, _RELINK)


def require_interpreter(dynamic: Dynamic) -> str:
    """The file's interpreter, which it must have."""
    if dynamic.interpreter is None:
        what = {
            "static": "is statically linked",
            "static-pie": "is a static PIE",
            "debug": "holds only debug information",
        }
        cause = f"{what.get(dynamic.kind, 'is a library')} and has no interpreter"
        raise GpuSandboxError(dynamic.image.source.path, cause, "Name a dynamic executable.")
    return dynamic.interpreter


def require_not_self_relocating(draft: Draft) -> None:
    """Refuse a file that reads its own dynamic table, through `_DYNAMIC`, to relocate itself."""
    dynamic = draft.dynamic
    if dynamic.kind == "static-pie":
        cause = "is a static PIE, which relocates itself and loads no libraries"
        raise GpuSandboxError(draft.path, cause, _RELINK)
    if c.DT_NEEDED in dynamic.values or not dynamic.image.header.entry:
        return
    for index, name in enumerate(draft.symbols.names):
        if name in _LOADER_SYMBOLS and draft.symbols.is_defined(index):
            raise GpuSandboxError(
                draft.path,
                "is a dynamic loader, which stops working if its own tables change",
                "Leave it as it is, and edit the programs that it loads.",
            )


def require_no_stale_cache(draft: Draft) -> None:
    """Refuse to change the library search of a file that has the old results recorded."""

    def search(entries: Sequence[Entry]) -> list[Entry]:
        return [each for each in entries if each[0] in (c.DT_NEEDED, c.DT_RPATH, c.DT_RUNPATH)]

    dynamic = draft.dynamic
    if search(draft.entries) != search(dynamic.entries) and has_resolution_cache(dynamic.image):
        raise GpuSandboxError(
            draft.path,
            "has a Nixpkgs resolution cache, which this edit would leave out of date",
            "Make the edit before `patchelf --build-resolution-cache`.",
        )
