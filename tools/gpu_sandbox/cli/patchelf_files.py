"""The files that `patchelf` flags name: rename maps and `@file` values."""

from pathlib import Path

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.text import read_text

# Editors and pasting leave these behind: a byte order mark from joining files, zero-width
# spaces, and DOS's end-of-file mark.
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\x1a"))


def _lines(path: str) -> list[tuple[int, str]]:
    """The numbered lines that are not blank, without the space around them."""
    lines = (line.strip() for line in read_text(Path(path)).translate(_INVISIBLE).split("\n"))
    return [(number, line) for number, line in enumerate(lines, 1) if line]


def resolve(argument: str) -> str:
    """A flag's value: the argument itself, or for `@FILE` the one line of that file."""
    if not argument.startswith("@"):
        return argument
    lines = _lines(argument[1:])
    if len(lines) > 1:
        cause = f"line {lines[1][0]} is a second value, and the flag takes one"
        raise GpuSandboxError(argument[1:], cause, "Put it on one line; join paths with colons.")
    return lines[0][1] if lines else ""


def read_rename_map(path: str, renames: dict[str, str]) -> None:
    """Add a map file's `old new` lines to `renames`. A word that starts with `#` ends its line."""
    for number, line in _lines(path):
        words = line.split()
        words = words[: next((i for i, word in enumerate(words) if word[0] == "#"), None)]
        if not words:
            continue
        if fault := _fault(words, renames):
            remedy = "Write one `old_name new_name` pair a line."
            raise GpuSandboxError(path, f"line {number} {fault}", remedy)
        renames[words[0]] = words[1]


def _fault(words: list[str], renames: dict[str, str]) -> str | None:
    if len(words) != 2:
        return "has no new name" if len(words) == 1 else f"has {len(words)} words, not 2"
    old, new = words
    if old in renames:
        return f"renames {old} a second time"
    if "@" in old or "@" in new:
        return "names a version, with @"
    # Left in, these would match no symbol, and nothing would be renamed.
    if old[-1] in ",;:=" or old[0] in "\"'" or new[0] in "\"'" or new[-1] in ",;":
        return "has quotes or punctuation around a name"
    return None
