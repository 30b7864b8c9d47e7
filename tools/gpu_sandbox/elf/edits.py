"""The edits that can be asked for."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.elf import constants as c
from gpu_sandbox.elf.dynamic import MAX_INTERPRETER_BYTES
from gpu_sandbox.elf.strings import encode

MAX_PAGE_SIZE = 1 << 30

_NAME_LISTS = ("add_needed", "remove_needed", "clear_symbol_versions")
_PATH_LISTS = ("add_rpath", "remove_rpath_entries", "allowed_rpath_prefixes")
_MAPS = ("replace_needed", "rename_dynamic_symbols")
_SWITCHES = ("shrink_rpath", "remove_rpath", "no_default_lib", "add_debug_tag")
_OPTIONAL_TYPES = {
    **dict.fromkeys(("soname", "set_rpath", "rpath_tag", "interpreter", "os_abi"), str),
    "execstack": bool,
    "page_size": int,
}
_TYPE_NAMES = {str: "a string", bool: "True or False", int: "a whole number"}
_ABI_NUMBERS = {name.lower().replace(" ", "-"): number for number, name in c.OS_ABIS.items()}
_ABI_NUMBERS |= {"sysv": 0, "gnu": 3, "hurd": 4}
# NUL would end the name early, and these surrogates cannot be encoded as bytes.
_UNWRITABLE = re.compile("[\0\ud800-\udc7f\udd00-\udfff]")


class _WrongTypeError(GpuSandboxError, TypeError):
    def __init__(self, name: str, value: object, wanted: str) -> None:
        super().__init__(name, f"has the wrong type: {value!r}", f"Give {wanted}.")


@dataclass(frozen=True, kw_only=True)
class Edits:
    """A set of edits, made in the order of these fields. The defaults change nothing.

    Naming a library, rpath entry or symbol that the file lacks is not an error.
    """

    soname: str | None = None
    remove_needed: Sequence[str] = ()
    """The versions asked of these libraries go too, and their symbols become unversioned."""
    add_needed: Sequence[str] = ()
    """These come first, in this order. One that is already needed moves there."""
    replace_needed: Mapping[str, str] = field(default_factory=dict)
    """All at once, so that two names can be swapped. Version needs follow."""
    set_rpath: str | None = None
    """An empty path never gives a file a `DT_RUNPATH` that it did not have."""
    add_rpath: Sequence[str] = ()
    """Entries to append, unless the path has them."""
    remove_rpath_entries: Sequence[str] = ()
    """Entries to drop. If none is left, the tag goes too."""
    shrink_rpath: bool = False
    """Drop the absolute entries that, on this machine, provide no needed library."""
    allowed_rpath_prefixes: Sequence[str] = ()
    """With `shrink_rpath`, also drop the absolute entries that start with none of these."""
    remove_rpath: bool = False
    """Drop `DT_RPATH` and `DT_RUNPATH` altogether."""
    rpath_tag: Literal["rpath", "runpath"] | None = None
    """The tag that holds the path afterwards, even if no other edit touches the path.

    `None` keeps the file's tag, and gives `DT_RUNPATH` to a file that had no path.
    """
    clear_symbol_versions: Sequence[str] = ()
    rename_dynamic_symbols: Mapping[str, str] = field(default_factory=dict)
    """Imports and exports, all at once. A renamed import loses its version."""
    interpreter: str | None = None
    os_abi: str | None = None
    """A name that `Facts.os_abi` gives, in any case, or `sysv`, `gnu` or `hurd`."""
    execstack: bool | None = None
    no_default_lib: bool = False
    add_debug_tag: bool = False
    page_size: int | None = None
    """The least alignment of an added segment. The file's own is used if that is larger."""

    def __post_init__(self) -> None:
        self._check_types()
        for name in _NAME_LISTS + _PATH_LISTS:
            object.__setattr__(self, name, tuple(getattr(self, name)))
            _check_texts(name, getattr(self, name), may_be_empty=name in _PATH_LISTS)
        for name in _MAPS:
            pairs = dict(getattr(self, name))
            object.__setattr__(self, name, pairs)
            _check_texts(name, [*pairs, *pairs.values()])
        for name in ("soname", "set_rpath", "interpreter"):
            if (text := getattr(self, name)) is not None:
                _check_texts(name, [text], may_be_empty=name != "interpreter")
        self._check_choices()

    def _check_types(self) -> None:
        for name, value in vars(self).items():
            if name in _OPTIONAL_TYPES:
                kind = _OPTIONAL_TYPES[name]
                is_flag_as_number = kind is int and isinstance(value, bool)
                if is_flag_as_number or not (value is None or isinstance(value, kind)):
                    raise _WrongTypeError(name, value, _TYPE_NAMES[kind])
            elif name in _SWITCHES:
                if not isinstance(value, bool):
                    raise _WrongTypeError(name, value, _TYPE_NAMES[bool])
            elif name in _MAPS:
                if not isinstance(value, Mapping):
                    raise _WrongTypeError(name, value, "a dict from old name to new name")
            elif isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
                raise _WrongTypeError(name, value, "a list of strings")

    def _check_choices(self) -> None:
        for old, new in self.rename_dynamic_symbols.items():
            if "@" in old or "@" in new:
                cause = f"the rename of {old} to {new} names a version"
                raise GpuSandboxError("rename_dynamic_symbols", cause, "Leave out the @ part.")
        if self.interpreter and len(encode(self.interpreter)) >= MAX_INTERPRETER_BYTES:
            cause = f"is longer than the {MAX_INTERPRETER_BYTES - 1} bytes that Linux accepts"
            raise GpuSandboxError("interpreter", cause, "Use a shorter path.")
        if self.rpath_tag not in (None, "rpath", "runpath"):
            raise GpuSandboxError("rpath_tag", f"is {self.rpath_tag!r}", "Use rpath or runpath.")
        if self.os_abi is not None:
            os_abi_number(self.os_abi)
        size = self.page_size
        if size is not None and not (0 < size <= MAX_PAGE_SIZE and size.bit_count() == 1):
            cause = f"{size} is not a power of two up to 1 GiB"
            raise GpuSandboxError("page_size", cause, "Use a size such as 4096 or 65536.")


def _check_texts(name: str, texts: Sequence[object], *, may_be_empty: bool = False) -> None:
    for text in texts:
        if not isinstance(text, str):
            raise _WrongTypeError(name, text, _TYPE_NAMES[str])
        if _UNWRITABLE.search(text) or not (text or may_be_empty):
            cause = f"{text!r} cannot be a name in an ELF file"
            raise GpuSandboxError(name, cause, "Give text that is not empty and has no NUL.")


def os_abi_number(name: str) -> int:
    """The `EI_OSABI` byte for a name."""
    number = _ABI_NUMBERS.get(name.strip().lower().replace(" ", "-"))
    if number is None:
        known = ", ".join(c.OS_ABIS.values())
        raise GpuSandboxError("os_abi", f"{name!r} is an unrecognized OS ABI", f"Use {known}.")
    return number
