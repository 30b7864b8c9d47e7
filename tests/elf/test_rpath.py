"""Edits of the search path, and which tag holds it."""

import pytest

from tests.elf.kit import dynamic_entry_offset, dynamic_strings, edit, poke
from tests.support import shared_library


def paths(library):
    return dynamic_strings(library, "RPATH"), dynamic_strings(library, "RUNPATH")


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        ({"set_rpath": "/x"}, (["/x"], [])),
        ({"set_rpath": ""}, ([""], [])),
        ({"rpath_tag": "runpath"}, ([], ["/a:/b"])),
        ({"add_rpath": ["/b:/c", "", "/d", "/c"]}, (["/a:/b:/c:/d"], [])),
        ({"set_rpath": "/x", "add_rpath": ["/y"], "remove_rpath_entries": ["/x"]}, (["/y"], [])),
        ({"remove_rpath_entries": ["/a", "/b"]}, ([], [])),
        ({"remove_rpath": True, "add_rpath": ["/c"], "rpath_tag": "rpath"}, ([], [])),
    ],
)
def test_edits_of_an_rpath(edits, expected, library):
    edit(library, set_rpath="/a:/b", rpath_tag="rpath")
    assert paths(edit(library, **edits)) == expected


def test_a_new_path_is_a_runpath_and_a_tag_alone_adds_none(library):
    assert paths(edit(library, rpath_tag="rpath")) == ([], [])
    assert paths(edit(library, add_rpath=["/a"])) == ([], ["/a"])


@pytest.mark.parametrize(
    ("tag", "expected"),
    [
        (None, (["/new:/x"], ["/new:/x"])),
        ("rpath", (["/new:/x"], [])),
        ("runpath", ([], ["/new:/x"])),
    ],
)
def test_a_file_with_both_tags_goes_by_its_runpath(tag, expected, library):
    edit(library, soname="/old", set_rpath="/new")
    poke(library, dynamic_entry_offset(library, "DT_SONAME"), bytes([15]))
    assert paths(library) == (["/old"], ["/new"])
    assert paths(edit(library, add_rpath=["/x"], rpath_tag=tag)) == expected


def test_an_rpath_reaches_a_dependency_and_a_runpath_does_not(tmp_path, call):
    leaf = shared_library(tmp_path / "deps/libleaf.so")
    middle = shared_library(tmp_path / "deps/libmiddle.so", "", leaf)
    top = shared_library(tmp_path / "libtop.so", "", middle)
    assert "libleaf.so: cannot open" in call(edit(top, set_rpath="$ORIGIN/deps"), "answer")[0]
    assert call(edit(top, rpath_tag="rpath"), "answer") == ["42"]
