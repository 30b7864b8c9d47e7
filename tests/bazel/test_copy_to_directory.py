"""copy_to_directory in a user's module: what only a whole build can show."""

import stat

import pytest

from tests.support.bazel import bazel_release
from tests.tree.requests import read_tree

pytestmark = pytest.mark.bazel

LOAD = 'load("@rules_gpu_sandbox//rules:copy_to_directory.bzl", "copy_to_directory")\n'


@pytest.fixture(scope="module", autouse=True)
def other_module(workspace):
    workspace.module(
        'bazel_dep(name = "other")\nlocal_path_override(module_name = "other", path = "other")\n'
    )
    workspace.write(".bazelignore", "other\n")
    workspace.write(
        "other/MODULE.bazel", 'module(name = "other")\nbazel_dep(name = "rules_gpu_sandbox")\n'
    )


def test_inputs_are_unharmed_and_only_what_is_safe_is_linked(workspace):
    modes = {"plain": 0o644, "script": 0o755, "frozen": 0o555}
    for name, mode in modes.items():
        workspace.write(f"links/{name}", name).chmod(mode)
    workspace.write(
        "links/BUILD",
        LOAD + f'copy_to_directory(name = "on", srcs = {list(modes)}, hardlink = "on")\n'
        'copy_to_directory(name = "auto", srcs = [":on"], root_paths = ["links/on"])\n'
        f'copy_to_directory(name = "off", srcs = {list(modes)}, hardlink = "off")',
    )
    workspace.bazel("build", "//links:all")
    out = workspace.path / "bazel-bin/links"
    for name, mode in modes.items():
        source = workspace.path / "links" / name
        assert (stat.S_IMODE(source.stat().st_mode), source.read_text()) == (mode, name)
        assert source.samefile(out / "on" / name) == (name == "frozen")
        assert (out / "auto" / name).samefile(out / "on" / name)
        assert (out / "off" / name).stat().st_nlink == 1


def test_a_tree_with_symlinks_comes_back_the_same_from_a_cache(workspace, tmp_path):
    # These Bazels garble any other name in a directory that they cache, whichever rule made it.
    file = "e x.txt" if (8, 0) <= bazel_release() <= (9, 0) else "é x.txt"
    workspace.write(f"cached/data/real/{file}", "text")
    (workspace.path / "cached/data/alias").symlink_to("real")
    (workspace.path / "cached/data/file").symlink_to(f"real/{file}")
    workspace.write(
        "cached/BUILD",
        LOAD + 'copy_to_directory(name = "local", srcs = glob(["data/**"]))\n'
        'copy_to_directory(name = "folder", srcs = ["data"])\n'
        'copy_to_directory(name = "shared", srcs = [":local"], root_paths = ["*/local"],'
        " execution_requirements = {})",
    )
    expected = dict.fromkeys([f"data/alias/{file}", "data/file", f"data/real/{file}"], "text")
    for hits in (False, True):
        said = workspace.bazel("build", "//cached:all", f"--disk_cache={tmp_path}").stderr
        assert ("1 disk cache hit" in said) == hits and "2 local" in said
        for name in ("local", "folder", "shared"):
            assert read_tree(workspace.path / "bazel-bin/cached" / name) == expected
        workspace.bazel("clean")


def test_another_module_gets_the_same_tree(workspace):
    build = (
        LOAD + 'exports_files(["a"])\ngenrule(name = "g", outs = ["x/b"], cmd = "printf b >$@")\n'
        'copy_to_directory(name = "dir", srcs = ["a", ":g"], include_srcs_packages = ["."])\n'
    )
    for package in ("p[1]", "other/p[1]"):
        workspace.write(f"{package}/BUILD", build)
        workspace.write(f"{package}/a", "a")
    workspace.write(
        "borrow/BUILD",
        LOAD + 'copy_to_directory(name = "dir", srcs = ["@other//p[1]:a"],'
        ' include_external_repositories = ["other"])',
    )
    workspace.bazel("build", "//p[1]:dir", "@other//p[1]:dir", "//borrow:dir")
    out = workspace.path / "bazel-bin"
    (theirs,) = out.glob("external/other*/p*/dir")
    assert read_tree(theirs) == read_tree(out / "p[1]/dir") == {"a": "a", "x/b": "b"}
    assert read_tree(out / "borrow/dir") == {"p[1]/a": "a"}


def test_mistakes_fail_the_build_and_say_why(workspace):
    cases = {
        "both bad/a/f and bad/b/f would go to f": 'root_paths = ["bad/*"]',
        "leave no file (include_srcs_patterns drops 2": 'include_srcs_patterns = ["*.so"]',
        "the pattern '[a' has an empty or unclosed [": 'exclude_srcs_patterns = ["[a"]',
        "include_srcs_packages is empty": "include_srcs_packages = []",
        'exclude_srcs_patterns holds "**"': 'exclude_srcs_patterns = ["**"]',
        "would swallow file names": 'replace_prefixes = {"a/**": "b"}',
    }
    workspace.write("bad/a/f", "a")
    workspace.write("bad/b/f", "b")
    targets = (
        f'copy_to_directory(name = "t{n}", srcs = ["a/f", "b/f"], {attribute})\n'
        for n, attribute in enumerate(cases.values())
    )
    workspace.write("bad/BUILD", LOAD + "".join(targets))
    result = workspace.bazel("build", "--keep_going", "//bad:all", check=False)
    assert result.returncode == 1
    assert [message for message in cases if message not in result.stderr] == []
