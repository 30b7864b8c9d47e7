"""The files that `patchelf` flags name: rename maps and `@file` values."""

import re
import unicodedata
from pathlib import Path

from gpu_sandbox.base.errors import GpuSandboxError, warn
from gpu_sandbox.base.text import read_text

_END_OF_FILE = "\x1a"  # Some DOS tools still write it.
_QUOTED = re.compile("[\"'`\u00ab\u2018-\u201f].*[\"'`\u00bb\u2018-\u201f]")
_PUNCTUATED = re.compile(r"""["'`,;:=|].*|.*["'`,;:=|]|<.*>|\(.*\)|\[.*\]|\{.*\}|.*\(\)""")


def _lines(path: str) -> list[tuple[int, str]]:
    """The numbered lines that are not blank, without the space around them."""
    text = read_text(Path(path))
    # Pasting and joining files leave byte order marks, zero-width spaces and direction marks.
    invisible = [each for each in set(text) if unicodedata.category(each) == "Cf"]
    text = text.translate(dict.fromkeys(map(ord, [*invisible, _END_OF_FILE])))
    lines = (line.strip() for line in text.split("\n"))
    return [(number, line) for number, line in enumerate(lines, 1) if line]


def resolve(argument: str) -> str:
    """A flag's value: the argument itself, or for `@FILE` the one line of that file."""
    if not argument.startswith("@"):
        return argument
    lines = _lines(argument[1:])
    if len(lines) > 1:
        cause = f"line {lines[1][0]} is a second value, and the flag takes one"
        raise GpuSandboxError(argument[1:], cause, "Put it on one line; join paths with colons.")
    value = lines[0][1] if lines else ""
    if _QUOTED.fullmatch(value):
        raise GpuSandboxError(argument[1:], f"has quotes around {value}", "Remove the quotes.")
    return value


def read_rename_map(path: str, renames: dict[str, str]) -> None:
    """Add a map file's `old new` lines to `renames`. A word that starts with `#` ends its line."""
    count_before = len(renames)
    for number, line in _lines(path):
        words = line.split()
        words = words[: next((i for i, word in enumerate(words) if word[0] == "#"), None)]
        if not words:
            continue
        if fault := _fault(words, renames):
            remedy = "Write one `old_name new_name` pair a line."
            raise GpuSandboxError(path, f"line {number} {fault}", remedy)
        renames[words[0]] = words[1]
    if len(renames) == count_before:
        warn(f"{path}: warning: this rename map has no `old_name new_name` line.")


def _fault(words: list[str], renames: dict[str, str]) -> str | None:
    if len(words) != 2:
        return "has no new name" if len(words) == 1 else f"has {len(words)} words, not 2"
    old, new = words
    if old in renames:
        return f"renames {old} a second time"
    if "@" in old or "@" in new:
        return "names a version, with @"
    # Left in, these would match no symbol, and nothing would be renamed.
    if word := next(filter(_has_punctuation, words), None):
        return f"has quotes or punctuation around a name: {word}"
    return None


def _has_punctuation(word: str) -> bool:
    """Whether the word starts or ends with a sign that belongs to the text around a name."""
    ends = (each for each in (word[0], word[-1]) if not each.isascii())
    typographic = any(unicodedata.category(each)[0] in "PS" for each in ends)
    return typographic or bool(_PUNCTUATED.fullmatch(word))
