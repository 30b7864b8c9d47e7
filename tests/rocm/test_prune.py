"""The command, on whole folders."""

import json
import os

import pytest

from tests.rocm.builders import code_object, listing, put, single_file_library
from tests.support import cli

pytestmark = pytest.mark.slow


@pytest.fixture
def tree(tmp_path):
    source = tmp_path / "a tree"
    single_file_library(source / "lib/rocblas/library")
    put(source / "ck/gfx942/really_for_gfx1030.bin", code_object("gfx1030"))
    put(source / "ck/gfx1030/really_for_gfx942.co", code_object("gfx942"))
    put(source / "ck/generic.co", code_object("gfx11-generic"))
    put(source / "bin/tool", "#!/bin/sh\n").chmod(0o755)
    put(source / "notes.txt", "CCOB is how a compressed bundle starts")
    return source


def prune(source, targets, *more, code=0):
    output = source.with_name("out")
    return cli("prune", source, "--out", output, "--gpu-targets", targets, *more, code=code)


def size(folder):
    return sum((folder / name).stat().st_size for name in listing(folder))


def test_contents_decide_and_the_saving_is_reported(tree):
    before = {name: (tree / name).read_bytes() for name in listing(tree)}
    report = json.loads(prune(tree, "gfx1030", "--json").stdout)
    output = tree.with_name("out")
    assert [name for name in listing(output) if "rocblas" not in name] == [
        "bin/tool",
        "ck/gfx942/really_for_gfx1030.bin",
        "notes.txt",
    ]
    assert not (output / "ck/gfx1030").exists()
    assert os.access(output / "bin/tool", os.X_OK)
    assert (report["bytes_before"], report["bytes_after"]) == (size(tree), size(output))
    assert report["bytes_saved"] == size(tree) - size(output) > 0
    assert report["problems"] == []
    assert report["pruned"] == ["lib/rocblas/library/TensileLibrary.dat"]
    assert {name: (tree / name).read_bytes() for name in listing(tree)} == before


def test_a_source_that_lacks_kernels_is_pruned_and_reported(tree):
    (tree / "lib/rocblas/library/TensileLibrary_gfx1030.co").unlink()
    said = prune(tree, "gfx1030").stdout
    assert "problem    lib/rocblas/library/TensileLibrary.dat: no code object for gfx1030" in said


def test_all_copies_everything(tree):
    assert "saved      0 B (0%)" in prune(tree, "all").stdout
    assert listing(tree.with_name("out")) == listing(tree)


def test_generic_code_serves_its_gpus(tree):
    prune(tree, "gfx1151")
    assert listing(tree.with_name("out")) == ["bin/tool", "ck/generic.co", "notes.txt"]


def test_a_target_with_no_kernels_lists_those_there_are(tree):
    result = prune(tree, "gfx1030,gfx1031", code=1)
    assert (
        "has no kernels for gfx1031. Choose from gfx90a, gfx90a:xnack+, gfx90a:xnack-, gfx942, "
        "gfx1010, gfx1030, gfx11-generic."
    ) in result.stderr
    assert os.listdir(tree.parent) == [tree.name]


def test_miopen_databases_go_by_name(tree):
    kept = ["gfx1030_36.HIP.fdb.txt", "gfx90a.kdb", "gfx90a68.db", "shared.db"]
    for name in [*kept, "gfx90878.db", "gfx942130.db", "gfx1100.kdb"]:
        put(tree / "share/miopen/db" / name, "x")
    prune(tree, "gfx1030,gfx90a:xnack-")
    assert listing(tree.with_name("out") / "share/miopen/db") == kept


def test_links_stay_links_and_never_lead_back(tree, tmp_path):
    put(tree / "lib/libx.so.1.2", "x")
    links = {
        "lib/libx.so": "libx.so.1",
        "lib/libx.so.1": "libx.so.1.2",
        "lib64": "lib",
        "lib/absolute": tree / "notes.txt",
        "to_dropped": "ck/generic.co",
        "dangling": "nowhere",
        "loop": "loop",
        "outside": put(tmp_path / "elsewhere.co", code_object("gfx1030")),
    }
    for name, target in links.items():
        (tree / name).symlink_to(target)
    (tree / "empty").mkdir()
    prune(tree, "gfx1030")
    output = tree.with_name("out")
    assert {name: os.readlink(output / name) for name in links if (output / name).is_symlink()} == {
        "lib/libx.so": "libx.so.1",
        "lib/libx.so.1": "libx.so.1.2",
        "lib64": "lib",
        "lib/absolute": "../notes.txt",
        "dangling": "nowhere",
        "loop": "loop",
    }
    assert (output / "outside").is_file() and (output / "empty").is_dir()


@pytest.mark.parametrize(
    ("source", "out", "targets", "message"),
    [
        ("a tree", "a tree/inner", "gfx1030", "is inside"),
        ("a tree", "a tree", "gfx1030", "is inside"),
        ("a tree/ck", "a tree/lib", "gfx1030", "is not empty"),
        ("a tree/ck", "a tree/notes.txt", "gfx1030", "exists and is not a folder"),
        ("absent", "out", "gfx1030", "is not a folder"),
        ("a tree/bin", "out", "gfx1030", "no code objects at all"),
        ("a tree", "out", "MI300X", "is not a GPU target"),
        ("a tree", "out", "", "is empty"),
    ],
)
def test_mistakes_change_nothing(tree, tmp_path, source, out, targets, message):
    before = listing(tmp_path)
    result = cli("prune", source, "--out", out, "--gpu-targets", targets, code=1, cwd=tmp_path)
    assert message in result.stderr
    assert listing(tmp_path) == before


def test_a_pipe_is_refused_and_not_read(tree):
    os.mkfifo(tree / "pipe")
    assert "device, socket or pipe" in prune(tree, "gfx1030", code=1).stderr


def test_compressing_alone_needs_no_targets_but_one_of_the_two_is_needed(tree):
    command = ["prune", tree, "--out", tree.with_name("out")]
    assert "give --gpu-targets, --compress or both" in cli(*command, code=2).stderr
    assert "compressed 8 files" in cli(*command, "--compress").stdout
