"""patchelf's command line.

It is parsed by hand because no flag library reads it as patchelf does: one flag takes two values,
and a value may start with a dash.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.cli.patchelf_files import read_rename_map, resolve
from gpu_sandbox.elf import Edits

# Each flag with the names of its values, and its help.
FLAGS = {
    "--print-rpath": "print DT_RUNPATH, or else DT_RPATH",
    "--set-rpath RPATH": "set the search path",
    "--add-rpath RPATH": "append the entries that the search path lacks",
    "--remove-rpath": "remove the search path",
    "--shrink-rpath": "drop absolute entries that provide no needed library",
    "--allowed-rpath-prefixes PREFIXES": "shrinking keeps only entries under these (a:b)",
    "--force-rpath": "write DT_RPATH, not DT_RUNPATH",
    "--print-needed": "print the needed libraries",
    "--add-needed LIBRARY": "need a library, before the others",
    "--remove-needed LIBRARY": "stop needing a library",
    "--replace-needed LIBRARY NEW_LIBRARY": "need another library in its place",
    "--print-soname": "print DT_SONAME",
    "--set-soname SONAME": "set DT_SONAME",
    "--print-interpreter": "print the program's loader",
    "--set-interpreter FILENAME": "set the program's loader",
    "--print-os-abi": "print EI_OSABI",
    "--set-os-abi ABI": "set EI_OSABI: sysv, linux, freebsd, ...",
    "--print-execstack": "print X (executable stack), - (not) or ? (unstated)",
    "--set-execstack": "ask for an executable stack",
    "--clear-execstack": "ask for a stack that is not executable",
    "--rename-dynamic-symbols MAP_FILE": "rename symbols; one `old new` pair a line",
    "--clear-symbol-version SYMBOL": "make a symbol unversioned",
    "--no-default-lib": "keep the loader out of its default folders",
    "--add-debug-tag": "add DT_DEBUG",
    "--page-size SIZE": "align an added segment to at least SIZE bytes",
    "--no-sort": "accepted; headers are never sorted",
    "--no-clobber-old-sections": "leave the old copy of a moved table as it is",
    "--output FILE": "write to FILE, not in place (also -o, --out)",
    "--check": "confirm the result with LIEF before keeping it",
    "--dry-run": "print what would change, and write nothing",
    "--debug": "print what changes to standard error",
    "--version": "print the version",
    "--help": "print this help",
}
_VALUES = {flag.split()[0]: flag.split()[1:] for flag in FLAGS}
_ALIASES = {
    "--interpreter": "--set-interpreter",
    "-h": "--help",
    "-o": "--output",
    "--out": "--output",
}
_SEE_HELP = "See gpu-sandbox patchelf --help."


def usage() -> str:
    """The help text."""
    rows = "".join(f"  {flag:<38}{text}\n" for flag, text in FLAGS.items())
    return (
        f"usage: gpu-sandbox patchelf [FLAG...] FILE...\n\n{rows}\n"
        "A name or path can be given as @FILE, which is read for the value.\n"
    )


@dataclass
class Options:
    """The files, and each use of each flag with its values."""

    files: list[str] = field(default_factory=list)
    uses: dict[str, list[Sequence[str]]] = field(default_factory=dict)

    def __contains__(self, flag: str) -> bool:
        return flag in self.uses

    def values(self, flag: str) -> list[str]:
        """The value of each use of a flag, with `@FILE` read."""
        return [resolve(value) for (value,) in self.uses.get(flag, ())]

    def last(self, flag: str) -> str | None:
        """The value of the last use of a flag."""
        return self.values(flag)[-1] if flag in self else None


def parse(argv: Sequence[str]) -> Options:
    """Sort the arguments into flags and files."""
    options, position = Options(), 0
    while position < len(argv):
        word = _ALIASES.get(argv[position], argv[position])
        names = _VALUES.get(word, ())
        values = argv[position + 1 : position + 1 + len(names)]
        position += 1 + len(names)
        if len(values) < len(names):
            raise GpuSandboxError(word, "missing argument", f"Write {word} {' '.join(names)}.")
        if word in _VALUES:
            options.uses.setdefault(word, []).append(values)
            if word in ("--help", "--version"):
                return options
        elif word.startswith("-") and not os.path.lexists(word):
            raise _unknown(word)
        else:
            options.files.append(word)
    _check_together(options)
    return options


def _unknown(word: str) -> GpuSandboxError:
    flag, _, value = word.partition("=")
    if word == "--build-resolution-cache":
        cause = "is not supported: only Nixpkgs' loader reads that cache"
        return GpuSandboxError(word, cause, "Run patchelf itself for it, as the last step.")
    remedy = f"Write {flag} {value}, with a space." if _VALUES.get(flag) else _SEE_HELP
    return GpuSandboxError(word, "is neither a flag nor a file", remedy)


def _check_together(options: Options) -> None:
    if not options.files:
        raise GpuSandboxError("patchelf", "missing filename", _SEE_HELP)
    if "--output" in options and len(options.files) > 1:
        raise GpuSandboxError("--output", "is only allowed with one file", "Run once for each.")
    if options.last("--output") == "":  # Usually a shell variable that is not set.
        raise GpuSandboxError(
            "--output", "is empty", "Name a file, or leave it out to edit in place."
        )
    if "--set-rpath" in options and "--add-rpath" in options:
        cause = "is not allowed with --add-rpath"
        raise GpuSandboxError("--set-rpath", cause, "Give the whole path to --set-rpath.")


def steps(options: Options) -> list[Edits]:
    """The edits, in patchelf's order, which is not the order within one `Edits`."""
    renames: dict[str, str] = {}
    for (path,) in options.uses.get("--rename-dynamic-symbols", ()):
        read_rename_map(path, renames)
    replaced = options.uses.get("--replace-needed", ())
    return [
        Edits(
            soname=options.last("--set-soname"),
            interpreter=options.last("--set-interpreter"),
            os_abi=options.last("--set-os-abi"),
            execstack=_execstack(options),
            page_size=_page_size(options),
        ),
        _rpath_edits(options),
        Edits(
            remove_needed=options.values("--remove-needed"),
            replace_needed={resolve(old): resolve(new) for old, new in replaced},
        ),
        Edits(
            add_needed=sorted(options.values("--add-needed"), key=os.fsencode),
            clear_symbol_versions=options.values("--clear-symbol-version"),
            rename_dynamic_symbols=renames,
            no_default_lib="--no-default-lib" in options,
            add_debug_tag="--add-debug-tag" in options,
        ),
    ]


def _rpath_edits(options: Options) -> Edits:
    """As in patchelf, only the first of these that is asked for is done."""
    tag: Literal["rpath", "runpath"] = "rpath" if "--force-rpath" in options else "runpath"
    if "--shrink-rpath" in options:
        prefixes = (options.last("--allowed-rpath-prefixes") or "").split(":")
        allowed = [each for each in prefixes if each]
        return Edits(shrink_rpath=True, allowed_rpath_prefixes=allowed, rpath_tag=tag)
    if "--remove-rpath" in options:
        return Edits(remove_rpath=True)
    if "--set-rpath" in options:
        return Edits(set_rpath=options.last("--set-rpath"), rpath_tag=tag)
    if "--add-rpath" in options:
        return Edits(add_rpath=options.values("--add-rpath"), rpath_tag=tag)
    return Edits()


def _execstack(options: Options) -> bool | None:
    """As in patchelf, printing wins over clearing, and clearing over setting."""
    if "--print-execstack" in options:
        return None
    return False if "--clear-execstack" in options else "--set-execstack" in options or None


def _page_size(options: Options) -> int | None:
    text = options.last("--page-size")
    try:
        return None if text is None else int(text, 16 if text.lower().startswith("0x") else 10)
    except ValueError:
        cause = f"{text!r} is not a number"
        raise GpuSandboxError("--page-size", cause, "Give bytes, such as 65536.") from None
