import sys

from tests.support import ROOT, run

RULE = """
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load("@rules_cc//cc:find_cc_toolchain.bzl", "CC_TOOLCHAIN_ATTRS", "use_cc_toolchain")
load(":shared.bzl", "SHARED")

_ONLY_STARLARK = "abc".elems()

thing = rule(
    doc = "Makes a thing. And more.",
    toolchains = [Label("//a")] + use_cc_toolchain(),
    attrs = SHARED | CC_TOOLCHAIN_ATTRS | {
        "deps": attr.label_list(doc = "One | another.", providers = [CcInfo], mandatory = True),
        "_tool": attr.label(cfg = config.exec()),
    },
)

def wrapper(name, sizes = [1], **kwargs):
    '''Wraps it.

    Args:
      name: The target,
        note: on two lines.
      sizes: How large.
      **kwargs: The rest.
    '''
"""


def reference(*arguments):
    return run(sys.executable, ROOT / "scripts/reference.py", *arguments, check=False)


def test_the_page_is_fresh_and_everything_has_a_doc():
    result = reference("--check")
    assert result.returncode == 0, result.stderr


def test_what_the_page_says_and_what_the_check_finds(tmp_path):
    private = tmp_path / "rules/private"
    private.mkdir(parents=True)
    (tmp_path / "docs").mkdir()
    (private / "thing.bzl").write_text(RULE)
    (private / "shared.bzl").write_text('SHARED = {n: attr.bool(doc = "On.") for n in ["fast"]}')
    (tmp_path / "rules/thing.bzl").write_text(
        'load("//rules/private:thing.bzl", _a = "thing", _b = "wrapper")\nthing = _a\nwrapper = _b'
    )
    assert reference("--root", tmp_path).returncode == 0
    page = (tmp_path / "docs/reference.md").read_text()
    assert "_tool" not in page
    assert set(page.splitlines()) >= {
        "| [`thing`](#thing) | rule | Makes a thing. |",
        'load("@rules_gpu_sandbox//rules:thing.bzl", "thing")',
        "| `deps` | list of labels | required | One \\| another. |",
        "| `fast` | boolean | `False` | On. |",
        "| `name` | required | The target, note: on two lines. |",
        "| `sizes` | `[1]` | How large. |",
    }

    (private / "shared.bzl").write_text('SHARED = {"fast": attr.bool()}')
    (private / "thing.bzl").write_text(RULE.replace("sizes: How", "size: How"))
    result = reference("--root", tmp_path, "--check")
    assert result.returncode == 1
    assert result.stderr.splitlines() == [
        "thing.fast has no doc.",
        "wrapper.sizes has no doc.",
        "docs/reference.md is stale. Run scripts/reference.py.",
    ]
    assert (tmp_path / "docs/reference.md").read_text() == page
