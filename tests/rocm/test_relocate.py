"""Relocated files, read by CMake and pkg-config themselves after a move."""

import pytest

from gpu_sandbox.vendors.rocm import relocate
from tests.rocm.builders import put
from tests.support import cli, run

CONFIG = "lib/cmake/hip/hip-config.cmake"
PC = "lib/pkgconfig/hip.pc"
TREE = relocate.Tree([CONFIG, PC, "lib/libhip.so.6", "include/hip/hip.h"])
UP = "${CMAKE_CURRENT_LIST_DIR}/../../.."


def rewritten(path, text, tree=TREE):
    return relocate.rewrite(path, text.encode(), tree).decode()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('set(A "/opt/rocm-6.2.0/include")', f'set(A "{UP}/include")'),
        ('set(A "-I/opt/rocm/include;/opt/rocm")', f'set(A "-I{UP}/include;{UP}")'),
        ('set(A "$<LINK_ONLY:/opt/rocm/bin/x>")', f'set(A "$<LINK_ONLY:{UP}/bin/x>")'),
        ('set(_IMPORT_PREFIX "/usr")', f'set(_IMPORT_PREFIX "{UP}")'),
        (
            'set(_IMPORT_PREFIX "/stage")\nset(B /stage/bin)',
            f'set(_IMPORT_PREFIX "{UP}")\nset(B {UP}/bin)',
        ),
        (
            "set(A /ci/job 7/x /ci/out/include/hip/hip.h /ci/out/bin)\r\n",
            f"set(A /ci/job 7/x {UP}/include/hip/hip.h {UP}/bin)\r\n",
        ),
        (
            'set(PACKAGE_PREFIX_DIR "/ci/my rocm")\nset(A "/ci/my rocm/bin")',
            f'set(PACKAGE_PREFIX_DIR "{UP}")\nset(A "{UP}/bin")',
        ),
        (
            'set(_IMPORT_PREFIX "/usr/local/rocm")\nset(A "/usr/local/rocm/bin")',
            f'set(_IMPORT_PREFIX "{UP}")\nset(A "{UP}/bin")',
        ),
        ('set(A "/usr/lib/libhip.so.6")', 'set(A "${CMAKE_CURRENT_LIST_DIR}/../../libhip.so.6")'),
    ],
)
def test_build_prefixes_become_relative(before, after):
    assert rewritten(CONFIG, before) == after
    assert rewritten(CONFIG, after) == after


@pytest.mark.parametrize(
    "text",
    [
        'set(A "/usr/lib/libnuma.so" /usr/include /dev/null)\nset(CLANG_ROOT "/usr")',
        "# Installed to /opt/rocm/lib\n#[[\n/opt/rocm/lib\n]]",
        'set(A "${PREFIX}/opt/rocm" "https://example.org/opt/rocm" /wd4996 "/")',
        "find_path(A cuda.h PATHS /opt/cuda/include /opt/rocm/hcc)",
    ],
)
def test_other_paths_are_neither_changed_nor_reported(text):
    assert rewritten(CONFIG, text) == text
    assert relocate.references(CONFIG, text, TREE) == []


def test_a_path_that_has_no_place_in_the_tree_is_left_for_verify():
    text = 'set(A "/home/ci/deps/libfmt.a")'
    assert rewritten(CONFIG, text) == text
    assert [each.text for each in relocate.references(CONFIG, text, TREE)] == [
        "/home/ci/deps/libfmt.a"
    ]


def test_references_follow_files_that_the_sandbox_moves():
    moved = {"lib/x/libhip.so.6.1": "lib/libhip.so.6", "lib/llvm/17/amdgcn/a.bc": "amdgcn/a.bc"}
    tree = relocate.Tree([CONFIG], moved)
    text = 'set(A "${P}/lib/x/libhip.so.6.1" "/usr/lib/llvm/17")'
    assert rewritten(CONFIG, text, tree) == f'set(A "${{P}}/lib/libhip.so.6" "{UP}")'


@pytest.fixture
def moved(tmp_path):
    prefix = tmp_path / "in/opt/rocm-6.2.0"
    put(prefix / "include/hip/hip.h", "")
    put(
        prefix / CONFIG,
        '\ufeffset(TOP "/opt/rocm-6.2.0/include/hip/hip.h")\n'
        'macro(later)\n  set(LATE "/opt/rocm-6.2.0/include/hip/hip.h")\nendmacro()\n',
    )
    put(
        prefix / PC,
        "prefix=/builds/7/install\nincludedir=${prefix}/include\n"
        "Name: hip\nDescription: From https://example.org/a/b\nVersion: 6\n"
        "Cflags: -I${includedir}\nLibs: -L/builds/7/install/lib -Wl,-rpath,/builds/7/install/lib\n",
    )
    said = cli("prune", tmp_path / "in", "--out", tmp_path / "out", "--gpu-targets", "all").stdout
    assert said.count("relocated") == 2
    return (tmp_path / "out/opt/rocm-6.2.0").rename(tmp_path / "elsewhere")


def test_cmake_finds_the_moved_tree(moved, tmp_path):
    script = put(
        tmp_path / "use.cmake",
        f'include("{moved / CONFIG}")\nlater()\nforeach(each "${{TOP}}" "${{LATE}}")\n'
        'get_filename_component(each "${each}" ABSOLUTE)\nmessage("${each}")\nendforeach()\n',
    )
    assert run("cmake", "-P", script).stderr.split() == [str(moved / "include/hip/hip.h")] * 2


def test_pkg_config_finds_the_moved_tree(moved):
    flags = run("pkgconf", "--cflags", "--libs", moved / PC).stdout.split()
    here = moved / "lib/pkgconfig"
    assert flags == [f"-I{here}/../../include", f"-L{here}/..", f"-Wl,-rpath,{here}/.."]


def test_prefixes_can_be_kept(tmp_path):
    source = put(tmp_path / "in" / PC, "prefix=/opt/rocm\n")
    cli("prune", tmp_path / "in", "--out", tmp_path / "out", "--gpu-targets=all", "--keep-prefixes")
    assert (tmp_path / "out" / PC).read_bytes() == source.read_bytes()
