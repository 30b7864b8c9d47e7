import os

import pytest

from gpu_sandbox.actions.copy_to_directory import run
from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.tree import walk
from tests.tree.requests import read_tree, request


@pytest.fixture
def copy(tmp_path, monkeypatch):
    """Runs the action in a folder that has the files `one`, `two` and `twin` (equal to `one`)."""
    monkeypatch.chdir(tmp_path)
    for name, text in {"one": "1", "two": "2", "twin": "1"}.items():
        (tmp_path / name).write_text(text)

    def copy(*sources, **options):
        run(request(sources, "out", **options))
        return read_tree("out")

    return copy


def test_a_collision_names_both_sources_and_writes_nothing(copy):
    with pytest.raises(GpuSandboxError, match="both one and twin would go to f"):
        copy(["one", "a/f"], ["twin", "b/f"], root_paths=["*"])
    assert not os.path.exists("out")


def test_the_later_source_overwrites(copy):
    assert copy(["one", "f"], ["two", "f"], allow_overwrites=True) == {"f": "2"}


def test_a_source_and_its_generated_copy_are_one_file_only_if_equal(copy):
    with pytest.raises(GpuSandboxError, match="both one and two"):
        copy(["one", "f"], ["two", "f"])
    assert copy(["one", "f"], ["one", "f"], ["twin", "f"]) == {"f": "1"}


def test_a_file_where_a_folder_must_be(copy):
    with pytest.raises(GpuSandboxError, match="one would go to a, a folder that two needs"):
        copy(["one", "a"], ["two", "a/b/c"], allow_overwrites=True)


@pytest.mark.parametrize("value", ["../escaped", "a/../../escaped", "", "/"])
def test_a_replacement_must_stay_inside(copy, value):
    with pytest.raises(GpuSandboxError, match="not inside the directory"):
        copy(["one", "f"], replace_prefixes={"f": value})
    assert sorted(os.listdir()) == ["one", "twin", "two"]


def test_filters_that_leave_nothing_say_which(copy):
    with pytest.raises(GpuSandboxError) as caught:
        copy(["one", "f", "other"], ["two", "g"], exclude_srcs_patterns=["g"])
    assert "include_external_repositories drops 1, such as one" in caught.value.cause
    assert "exclude_srcs_patterns drops 1, such as two" in caught.value.cause


def test_no_sources_give_an_empty_directory(copy):
    assert copy() == {}
    assert os.path.isdir("out")


@pytest.mark.parametrize("name", ["cudnn", "_main~cuda~cudnn", "m++cuda+cudnn", "cudnn+", "cudnn~"])
def test_a_repository_is_known_by_the_end_of_its_canonical_name(copy, name):
    sources = ["one", "f", name], ["two", "g", "+cudnn+nccl"]
    assert copy(*sources, include_external_repositories=["cudnn"]) == {"f": "1"}


def test_roots_are_whole_folder_names(copy):
    tree = copy(["one", "lib64/f"], ["two", "lib/g"], ["twin", "top"], root_paths=["lib", "."])
    assert tree == {"lib64/f": "1", "g": "2", "top": "1"}


def test_links_are_followed_but_not_round_a_loop(copy, tmp_path):
    (tmp_path / "d/real").mkdir(parents=True)
    (tmp_path / "d/real/f.txt").symlink_to("../../one")
    (tmp_path / "d/real/up").symlink_to("..")
    (tmp_path / "d/via").symlink_to("real")
    (tmp_path / "d/dangling").symlink_to("nowhere")
    (tmp_path / "d/ring").symlink_to("ring")
    (tmp_path / "entry").symlink_to("d")
    tree = copy(["entry", "d"], include_srcs_patterns=["**/*.txt"])
    assert tree == {"d/real/f.txt": "1", "d/via/f.txt": "1"}


def test_a_wanted_link_to_nothing(copy):
    os.symlink("nowhere", "dangling")
    with pytest.raises(GpuSandboxError, match="dangling: is a link to nowhere"):
        copy(["dangling", "f"])


def test_too_many_entries(copy, monkeypatch):
    monkeypatch.setattr(walk, "MAX_ENTRIES", 2)
    with pytest.raises(GpuSandboxError, match="more than 2 entries"):
        copy([".", "d"])


def test_verbose_says_how_each_file_came(copy, capsys):
    os.chmod("one", 0o555)
    copy(["one", "f"], ["two", "g"], verbose=True)
    assert capsys.readouterr().out == "linked one to f\ncopied two to g\n"
