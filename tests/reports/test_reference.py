"""One run of scripts/reference.py, on a copy of the checkout with one more public file."""

import ast
import re
import sys

import pytest

from tests.support import ROOT, copy_checkout, run
from tests.support.bazel import only_server

pytestmark = pytest.mark.bazel

PUBLIC = """
load("//rules/private:zz.bzl", _thing = "thing", _wrapper = "wrapper")
zz_thing = _thing
zz_wrapper = _wrapper
"""
PRIVATE = """
visibility(["//rules"])

thing = rule(
    implementation = lambda ctx: [],
    doc = "Makes a thing. And more.",
    attrs = {
        "deps": attr.label_list(doc = "One | another.", mandatory = True),
        "fast": attr.bool(),
        "_tool": attr.label(),
    },
)

def wrapper(name, sizes = [1]):
    '''Wraps it.

    Args:
      name: The target,
        on two lines.
    '''
"""


def reference(*arguments):
    with only_server():
        return run(sys.executable, ROOT / "scripts/reference.py", *arguments, check=False)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    checkout = copy_checkout(tmp_path_factory.mktemp("checkout"))
    (checkout / "rules/zz.bzl").write_text(PUBLIC)
    (checkout / "rules/private/zz.bzl").write_text(PRIVATE)
    return reference("--root", checkout), (checkout / "docs/reference.md").read_text()


def test_only_the_new_file_lacks_docs(written):
    result, _ = written
    assert result.stderr == "zz_thing.fast has no doc.\nzz_wrapper.sizes has no doc.\n"
    assert result.returncode == 1


def test_the_committed_page_is_fresh(written):
    without_new_file = re.sub(r", \[`zz_.*", "", written[1]).partition("\n### zz_thing")[0]
    committed = (ROOT / "docs/reference.md").read_text()
    assert committed == without_new_file, "docs/reference.md is stale. Run scripts/reference.py."


def test_a_new_public_file_is_described(written):
    assert "`_tool`" not in written[1]
    assert set(written[1].splitlines()) >= {
        "A rule of `//rules:zz.bzl`. Makes a thing. And more.",
        "| `deps` | label list | required | One \\| another. |",
        "| `name` | required | The target, on two lines. |",
        "| `sizes` | `[1]` |  |",
    }


def test_a_constant_has_its_value(written):
    value = re.search(r"(?s)## DEFAULT_COMPONENTS.*?it is `(.*?)`", written[1])[1]
    assert {"cudnn", "libcublas"} <= set(ast.literal_eval(value))


@pytest.mark.wide
def test_check_finds_a_stale_page_and_leaves_it(tmp_path):
    page = copy_checkout(tmp_path) / "docs/reference.md"
    page.write_text("old")
    result = reference("--root", tmp_path, "--check")
    assert (result.returncode, page.read_text()) == (1, "old")
    assert "is stale" in result.stderr
