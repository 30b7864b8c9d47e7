"""`prune --compress`, judged by Clang's bundler and, in the wide matrix, by a real comgr."""

import json
import re
import subprocess

import pytest

from gpu_sandbox.vendors.rocm import compression, folder, tensile_check
from scripts.rocm_lock import HOST_PACKAGES
from tests.rocm import real
from tests.rocm.builders import (
    NEW_ENOUGH,
    bundled,
    code_object,
    compiled,
    entry,
    fake_rocm,
    lazy_library,
    pretend_new_enough,
    put,
    unbundled,
)
from tests.support import ROOT, cli, compile_c, shared_library

pytestmark = pytest.mark.slow

RUNTIME_PACKAGES = [r"libamdhip64-\d+", r"libamd-comgr\d+"]
GPUS = ["gfx90a:xnack-", "gfx1100"]


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    directory = tmp_path_factory.mktemp("objects")
    return {gpu: compiled(directory / f"{number}.co", gpu) for number, gpu in enumerate(GPUS)}


@pytest.fixture
def tree(tmp_path, objects):
    source = tmp_path / "in"
    put(source / "bare.hsaco", objects["gfx90a:xnack-"].read_bytes())
    bundled(source / "bundle.co", objects)
    return source


def compress(source, targets="all", code=0, out="out"):
    options = ["--out", source.with_name(out), "--gpu-targets", targets, "--compress", "--json"]
    done = cli("prune", source, *options, code=code)
    return json.loads(done.stdout) if code == 0 else done


def test_clang_reads_back_every_byte(tree, objects, tmp_path):
    report = compress(tree)
    assert report["compressed"] == ["bare.hsaco", "bundle.co"]
    assert report["bytes_after"] < report["bytes_before"] / 2
    assert "HIP 6.2 or later" in report["notes"][0]
    for name, gpu in [("bare.hsaco", GPUS[0]), ("bundle.co", GPUS[0]), ("bundle.co", GPUS[1])]:
        assert (tmp_path / "out" / name).read_bytes().startswith(b"CCOB\2\0\1\0")
        assert unbundled(tmp_path / "out" / name, gpu) == objects[gpu].read_bytes()
    assert compress(tmp_path / "out", out="again")["compressed"] == []


def test_it_combines_with_pruning_and_tensile_still_finds_its_kernels(tree, objects, tmp_path):
    lazy_library(tree / "lib/rocblas/library")
    report = compress(tree, "gfx90a")
    assert "lib/rocblas/library/TensileLibrary_SS_gfx90a.co" in report["compressed"]
    assert report["problems"] == [] == list(tensile_check.problems(folder.scan(tree).files))
    assert unbundled(tmp_path / "out/bundle.co", GPUS[0]) == objects[GPUS[0]].read_bytes()
    assert compress(tmp_path / "out", out="again")["available_targets"] == [
        "gfx90a",
        "gfx90a:xnack+",
        "gfx90a:xnack-",
    ]


def test_code_that_hip_might_not_find_in_a_bundle_stays_plain(tmp_path):
    put(tmp_path / "in/generic.co", code_object("gfx11-generic"))
    compiled(tmp_path / "in/unlinked.o", "gfx90a", link=False)
    report = compress(tmp_path / "in")
    assert report["compressed"] == [] and report["bytes_saved"] == 0
    assert sum("not compressed" in note for note in report["notes"]) == 2


@pytest.mark.parametrize(
    ("old", "reason"),
    [
        ("libamdhip64.so.6", "is older than HIP 6.2"),
        ("libamd_comgr.so.2", "is older than comgr 2.8"),
        ("librocblas.so.4", "does not load its kernels through HIP"),
    ],
)
def test_a_library_that_could_not_read_it_is_refused_and_found_later(tree, tmp_path, old, reason):
    lazy_library(tree / "lib/rocblas/library")
    for name in ("libamdhip64.so.6", "libamd_comgr.so.2", "librocblas.so.4"):
        shared_library(tree / "lib" / name, NEW_ENOUGH)
    assert compress(tree, out="good")["notes"] == []
    assert list(compression.problems(folder.scan(tmp_path / "good").files)) == []

    for each in (tree, tmp_path / "good"):
        shared_library(each / "lib" / old)
    done = compress(tree, code=1)
    assert f"lib/{old} {reason}" in done.stderr
    assert not (tmp_path / "out").exists()
    assert list(compression.problems(folder.scan(tree).files)) == []
    ((path, cause),) = compression.problems(folder.scan(tmp_path / "good").files)
    assert path == "bare.hsaco" and f"lib/{old} {reason}" in cause


@pytest.mark.slow
def test_assemble_compresses_and_verify_finds_a_runtime_that_is_too_old(tmp_path, objects):
    source, out = fake_rocm(tmp_path / "usr"), tmp_path / "out"
    command = ["assemble", "--runtime", "rocm", "--source", source, "--out", out]
    done = cli(*command, "--compress", code=1)
    assert "libamdhip64.so.6 is older than HIP 6.2" in done.stderr

    bundled(source / "share/own.co", objects, "--compress")
    done = cli(*command, code=1)
    assert "share/own.co: is compressed, and cannot be" in done.stderr

    pretend_new_enough(source)
    cli(*command, "--compress")
    edits = json.loads((out / "manifest.json").read_text())["files"]["share/aiter/a.co"]["edits"]
    assert edits == {"compressed": True}
    assert unbundled(out / "share/aiter/a.co", "gfx942") == code_object("gfx942")


@pytest.mark.wide
def test_real_runtimes_are_told_apart_and_a_real_comgr_reads_every_byte(tree, objects, tmp_path):
    old = real.locked(tmp_path / "old", "libamdhip64-5")
    assert "is older than HIP 6.2" in compress(old, code=1).stderr

    # These packages' names have a soname's number, which changes in unstable.
    suite = real.suite("unstable")
    names = suite.closure(["libamdhip64-dev"])
    hip, comgr = (next(n for n in names if re.fullmatch(p, n)) for p in RUNTIME_PACKAGES)
    wanted = [hip, "libamd-comgr-dev", *suite.closure([comgr]), *HOST_PACKAGES]
    root = real.current(tmp_path / "new", "unstable", *wanted)
    lib = root / "usr/lib/x86_64-linux-gnu"
    assert compression.require_support(folder.scan(lib).files, "unstable") == []

    compress(tree)
    include = next(root.rglob("amd_comgr/amd_comgr.h")).parent
    source = (ROOT / "tests/rocm/unbundle.c").read_text()
    program = compile_c(tmp_path / "unbundle", source, f"-I{include}", "-ldl")
    command = [lib / "ld-linux-x86-64.so.2", "--library-path", lib, program, "libamd_comgr.so"]
    for name, device, gpu in [
        ("bare.hsaco", "gfx90a:sramecc+:xnack-", GPUS[0]),
        ("bundle.co", "gfx1100", GPUS[1]),
    ]:
        read = subprocess.check_output([*command, tmp_path / "out" / name, entry(device)])
        assert read == objects[gpu].read_bytes()
