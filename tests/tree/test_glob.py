import pytest

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.tree.glob import Globs


@pytest.mark.parametrize(
    ("pattern", "matched", "missed"),
    [
        ("", [""], ["a"]),
        ("*", ["", "a", ".hidden", "a\nb"], ["a/b"]),
        ("**", ["", "a", "a/b/c"], []),
        ("a/**", ["a", "a/b", "a/b/c"], ["ab", "b/a"]),
        ("**/b", ["b", "a/b", "a/a/b"], ["ab", "b/a"]),
        ("a/**/**/b", ["a/b", "a/x/y/b"], ["ab", "a/xb"]),
        ("**/*", ["a", "a/b"], [""]),
        ("*/**", ["a", "a/b"], [""]),
        ("a**b", ["ab", "axb"], ["a/b"]),
        ("lib?.so", ["libz.so", "libé.so"], ["lib.so", "lib/.so", "libzxso"]),
        ("[a-c_-]", ["b", "_", "-"], ["d", "ab"]),
        ("[!a][^b]", ["ba"], ["aa", "bb"]),
        ("[\\]{,]", ["]", "{", ","], ["\\"]),
        ("*.{so{,.*},h}", ["a.so", "a.so.1", "a.h"], ["a.sox", "a."]),
        ("{a/**,b}", ["a/x/y", "b"], ["b/x"]),
        ("\\*\\{a,b}+(c)$", ["*{a,b}+(c)$"], ["xa+(c)$"]),
    ],
)
def test_syntax(pattern, matched, missed):
    globs = Globs("patterns", [pattern])
    assert [text for text in matched + missed if globs.match(text)] == matched


def test_no_patterns_match_nothing():
    assert not Globs("patterns", []).match("")


def test_the_longest_prefix_wins_and_then_the_first_pattern():
    globs = Globs("patterns", ["a", "{a,a/b}", "a/?", "x*/"])
    assert globs.longest_prefix("a/bc") == (3, "{a,a/b}")
    assert globs.longest_prefix("xyz/w/v") == (4, "x*/")
    assert globs.longest_prefix("b/a") is None


@pytest.mark.parametrize("pattern", ["[a", "[]", "[!]", "{a,b", "a\\", "{a,b}" * 40])
def test_a_bad_pattern_is_named(pattern):
    with pytest.raises(GpuSandboxError) as caught:
        Globs("root_paths", ["fine", pattern])
    assert caught.value.subject == "root_paths"
    assert repr(pattern) in caught.value.cause
