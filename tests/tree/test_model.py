"""copy_to_directory beside a slow model, which shares no code with it and uses no regex of ours."""

import functools
import posixpath
import re
from collections import Counter
from fnmatch import fnmatchcase

from tests.tree.requests import generate, outcome


@functools.cache
def fits(pattern, text):
    if braces := re.search(r"\{([^{}]*)\}", pattern):
        before, after = pattern[: braces.start()], pattern[braces.end() :]
        return any(fits(before + choice + after, text) for choice in braces[1].split(","))
    if "/" in pattern and not text:
        return False
    return segments_fit(pattern.replace("\\[", "[[]").split("/"), text.split("/"))


def segments_fit(patterns, names):
    if not patterns:
        return not names
    if patterns[0] == "**":
        return any(segments_fit(patterns[1:], names[n:]) for n in range(len(names) + 1))
    return bool(names and fnmatchcase(names[0], patterns[0])) and segments_fit(
        patterns[1:], names[1:]
    )


def destination(filters, path, repository, package):
    def has(attribute, text):
        return any(fits(pattern, text) for pattern in filters[attribute])

    external = repository not in ("", filters["repository"])
    if external and not has("include_external_repositories", repository):
        return None
    if not has("include_srcs_packages", package) or has("exclude_srcs_packages", package):
        return None
    cuts = [n + 1 for n, c in enumerate(path) if c == "/" and has("root_paths", path[:n])]
    path = path[max(cuts, default=0) :]
    if not has("include_srcs_patterns", path) or has("exclude_srcs_patterns", path):
        return None
    for length in range(len(path), 0, -1):
        for key, value in filters["replace_prefixes"].items():
            if fits(key, path[:length]):
                return posixpath.normpath("./" + value + path[length:])
    return path


def model(request, files):
    tree = {}
    for *identity, content in files:
        if path := destination(request["filters"], *identity):
            if path == "." or (path in tree and not request["allow_overwrites"]):
                return None
            tree[path] = content
    return None if any(b.startswith(a + "/") for a in tree for b in tree) else tree


def test_generated_requests(tmp_path):
    seen = Counter()
    for seed in range(300):
        request, files = generate(seed, tmp_path / str(seed))
        tree = outcome(request)
        assert tree == model(request, files), (seed, request)
        seen["refused" if tree is None else "files" if tree else "nothing"] += 1
    assert seen["files"] > 100 and seen["refused"] > 3 and seen["nothing"] > 3
