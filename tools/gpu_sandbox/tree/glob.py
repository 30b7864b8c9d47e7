"""The glob syntax of `copy_to_directory`: `*`, `**`, `?`, `[a-z]`, `{a,b}` and `\\`."""

import re
from collections.abc import Iterable
from itertools import pairwise, zip_longest

from gpu_sandbox.base.errors import GpuSandboxError

MAX_ALTERNATIVES = 4096

# An escape, a whole character class, or any one character.
_TOKEN = re.compile(r"\\.|\[[!^]?(?:\\.|[^\\\]])+\]|.", re.DOTALL)
_CLASS_ITEM = re.compile(r"(\\.|.)(?:-(\\.|.))?", re.DOTALL)
_ANY_DEPTH = ["*", "*"]
_Tokens = tuple[str, ...]


class Globs:
    """A list of patterns, as the attribute `name` gave them."""

    def __init__(self, name: str, patterns: Iterable[str]) -> None:
        self.name = name
        self.patterns = tuple(patterns)
        self._each = [re.compile(self._translate(p), re.DOTALL) for p in self.patterns]
        self._any = re.compile("|".join(["(?!)", *(r.pattern for r in self._each)]), re.DOTALL)

    def match(self, text: str) -> bool:
        """Whether one of the patterns matches all of `text`."""
        return self._any.fullmatch(text) is not None

    def longest_prefix(self, text: str) -> tuple[int, str] | None:
        """The length of the longest start of `text` that matches, and the first such pattern."""
        if not self._any.match(text):
            return None
        best: tuple[int, str] | None = None
        for pattern, regex in zip(self.patterns, self._each, strict=True):
            if not regex.match(text):
                continue
            # A regex stops at its first match, which need not be the longest.
            longest = min(len(text), len(text) if "*" in pattern else len(pattern))
            for end in range(longest, best[0] if best else 0, -1):
                if regex.fullmatch(text, 0, end):
                    best = end, pattern
                    break
        return best

    def _translate(self, pattern: str) -> str:
        try:
            return "|".join(map(_regex, _expand_braces(tuple(_TOKEN.findall(pattern)))))
        except ValueError as error:
            raise GpuSandboxError(
                self.name,
                f"the pattern {pattern!r} {error}",
                "Fix it, or put a backslash before a character that stands for itself.",
            ) from error


def _expand_braces(tokens: _Tokens) -> list[_Tokens]:
    """The brace-free patterns that `tokens` stands for."""
    done: list[_Tokens] = []
    pending = [tokens]
    while pending:
        tokens = pending.pop()
        if "{" not in tokens:
            done.append(tokens)
            continue
        cuts = _brace_cuts(tokens)
        before, after = tokens[: cuts[0]], tokens[cuts[-1] + 1 :]
        pending += [before + tokens[a + 1 : b] + after for a, b in pairwise(cuts)]
        if len(done) + len(pending) > MAX_ALTERNATIVES:
            raise ValueError(f"has more than {MAX_ALTERNATIVES} alternatives")
    return done


def _brace_cuts(tokens: _Tokens) -> list[int]:
    """The positions of the first `{`, its own commas and its `}`."""
    cuts, depth = [tokens.index("{")], 0
    for position in range(cuts[0], len(tokens)):
        token = tokens[position]
        depth += (token == "{") - (token == "}")
        if depth == 0:
            return [*cuts, position]
        if depth == 1 and token == ",":
            cuts.append(position)
    raise ValueError("has a { that is never closed")


def _regex(tokens: _Tokens) -> str:
    segments: list[list[str]] = [[]]
    for token in tokens:
        if token == "/":
            segments.append([])
        else:
            segments[-1].append(token)
    parts: list[str] = []
    for segment, following in zip_longest(segments, segments[1:]):
        if segment != _ANY_DEPTH:
            parts += [_segment(segment), "" if following is None else "/"]
        elif following is None:
            parts[-1:] = ["(?:/.*)?" if parts else ".*"]  # `a/**` matches `a` too.
        elif following != _ANY_DEPTH:
            parts.append("(?:.*/)?")
    # `**/*` and `*/**` do not match the root package, whose name is empty.
    return "(?=.)" * (len(segments) > 1) + "".join(parts)


def _segment(tokens: list[str]) -> str:
    parts: list[str] = []
    for token in tokens:
        if token in ("[", "\\"):
            raise ValueError(
                "has an empty or unclosed [" if token == "[" else "ends in a backslash"
            )
        if token == "*":
            if parts[-1:] != ["[^/]*"]:
                parts.append("[^/]*")
        elif token == "?":
            parts.append("[^/]")
        elif token[0] == "[":
            parts.append(_character_class(token[1:-1]))
        else:
            parts.append(re.escape(token[-1]))
    return "".join(parts)


def _character_class(body: str) -> str:
    negated = body[0] in "!^"
    if negated and len(body) == 1:
        raise ValueError("has an empty or unclosed [")
    ranges = ""
    for first, last in _CLASS_ITEM.findall(body[negated:]):
        low, high = first[-1], max(first[-1], (last or first)[-1])
        ranges += f"{re.escape(low)}-{re.escape(high)}"
    return f"[{'^' * negated}{ranges}]"
