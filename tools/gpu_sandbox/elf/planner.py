"""Makes edits on a draft of the dynamic tables and plans the writes. It only reads the file."""

from collections.abc import Sequence

from gpu_sandbox.elf import constants as c
from gpu_sandbox.elf import needed_edits, symbol_edits
from gpu_sandbox.elf.contents import Contents, render
from gpu_sandbox.elf.draft import Draft
from gpu_sandbox.elf.dynamic import Dynamic
from gpu_sandbox.elf.edits import Edits, os_abi_number
from gpu_sandbox.elf.old_paths import erase_unused_paths
from gpu_sandbox.elf.patches import Patcher
from gpu_sandbox.elf.plan import Plan
from gpu_sandbox.elf.refusals import (
    require_dynamic,
    require_interpreter,
    require_loadable,
    require_no_stale_cache,
    require_not_self_relocating,
)
from gpu_sandbox.elf.rpath_edits import edit_rpath

_NOTHING = Edits()
_HEADER_EDITS = ("interpreter", "os_abi", "execstack", "page_size")


def edit(dynamic: Dynamic, steps: Sequence[Edits]) -> Draft:
    """The file's tables after each set of edits in turn."""
    require_loadable(dynamic)
    draft = Draft(dynamic)
    for edits in steps:
        _edit_headers(draft, edits)
        if _touches_tables(edits):
            require_dynamic(dynamic)
            _edit_tables(draft, edits)
    if draft.entries != dynamic.entries:
        erase_unused_paths(draft)
    return draft


def plan_writes(draft: Draft) -> Plan:
    """The writes that turn the file into its draft."""
    contents = render(draft) if draft.dynamic.segment else Contents()
    if contents.tables or draft.entries != draft.dynamic.entries:
        require_not_self_relocating(draft)
        require_no_stale_cache(draft)
    return Patcher(draft, contents).plan()


def _touches_tables(edits: Edits) -> bool:
    return any(
        value != getattr(_NOTHING, name)
        for name, value in vars(edits).items()
        if name not in _HEADER_EDITS
    )


def _edit_headers(draft: Draft, edits: Edits) -> None:
    if edits.interpreter is not None:
        require_interpreter(draft.dynamic)
        draft.interpreter = edits.interpreter
    if edits.os_abi is not None:
        draft.os_abi = os_abi_number(edits.os_abi)
    if edits.execstack is not None:
        draft.execstack = edits.execstack
    draft.page_size = edits.page_size or draft.page_size


def _edit_tables(draft: Draft, edits: Edits) -> None:
    if edits.soname is not None:
        draft.set_text(c.DT_SONAME, edits.soname)
    if edits.remove_needed:
        needed_edits.remove_needed(draft, set(edits.remove_needed))
    if edits.add_needed:
        needed_edits.add_needed(draft, edits.add_needed)
    if edits.replace_needed:
        needed_edits.replace_needed(draft, edits.replace_needed)
    edit_rpath(draft, edits)
    if edits.clear_symbol_versions:
        symbol_edits.clear_versions(draft, set(edits.clear_symbol_versions))
    if edits.rename_dynamic_symbols:
        symbol_edits.rename_symbols(draft, edits.rename_dynamic_symbols)
    if edits.no_default_lib:
        draft.set_value(c.DT_FLAGS_1, (draft.value(c.DT_FLAGS_1) or 0) | c.DF_1_NODEFLIB)
    if edits.add_debug_tag and draft.value(c.DT_DEBUG) is None:
        draft.set_value(c.DT_DEBUG, 0)
