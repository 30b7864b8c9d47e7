"""Large files, large .bss and large tables."""

import os
import sys

import pytest

from gpu_sandbox import elf
from tests.elf.kit import LONG_PATH, edit, poke, segments
from tests.support import ROOT, run, shared_library


def peak_mib(*arguments):
    env = {**os.environ, "PYTHONPATH": str(ROOT / "tools")}
    command = (sys.executable, "-m", "gpu_sandbox", "patchelf", *arguments)
    return int(run("/usr/bin/time", "-f", "%M", *command, env=env).stderr.split()[-1]) / 1024


@pytest.mark.parametrize("size", [2**31 + 5, 2**32 + 5])
def test_a_sparse_file_with_trailing_data(size, library, call):
    small = peak_mib("--set-rpath", LONG_PATH, "--output", library.with_name("out"), library)
    poke(library, size - 7, b"trailer")
    assert peak_mib("--set-rpath", LONG_PATH, library) < small + 4
    assert segments(library, "PT_LOAD")[-1].p_offset >= size
    assert library.stat().st_blocks * 512 < 1 << 20
    with open(library, "rb") as stream:
        assert os.pread(stream.fileno(), 7, size - 7) == b"trailer"
    assert elf.read(library).runpath == LONG_PATH
    assert call(library, "answer") == ["42"]


def test_the_check_does_not_load_bulk(library):
    flags = ("--check", "--set-rpath", LONG_PATH, "--output", library.with_name("out"), library)
    small = peak_mib(*flags)
    os.truncate(library, 300 << 20)
    assert peak_mib(*flags) < small + 8


def test_short_copies_and_writes_are_resumed(library, tmp_path, monkeypatch):
    edits = elf.Edits(set_rpath=LONG_PATH)
    elf.apply(library, edits, tmp_path / "whole")
    pwrite = os.pwrite

    def copy_a_little(source, target, count, offset, _):
        return pwrite(target, os.pread(source, min(count, 1000), offset), offset)

    monkeypatch.setattr(os, "copy_file_range", copy_a_little, raising=False)
    monkeypatch.setattr(os, "pwrite", lambda target, data, at: pwrite(target, data[:7], at))
    elf.apply(library, edits, tmp_path / "pieces")
    assert (tmp_path / "pieces").read_bytes() == (tmp_path / "whole").read_bytes()


def test_a_huge_bss_adds_nothing_to_the_file(tmp_path, call):
    source = "char big[1 << 30]; int answer(void) { return 42 + big[sizeof big - 1]; }"
    library = edit(shared_library(tmp_path / "liba.so", source), set_rpath=LONG_PATH)
    assert library.stat().st_size < 1 << 16
    assert call(library, "answer") == ["42"]


def test_200_000_relocations_follow_their_symbols(tmp_path, call):
    source = (
        "".join(f"int v{i} = {i};" for i in range(8))
        + """
    __asm__(".data; table: .rept 25000; .quad v0, v1, v2, v3, v4, v5, v6, v7; .endr; .text");
    extern int *table[] __attribute__((visibility("hidden")));
    int bound(void) {
      for (int i = 0; i < 200000; i++) if (*table[i] != i % 8) return 0;
      return 1;
    }"""
    )
    library = shared_library(tmp_path / "liba.so", source)
    before = [each.name for each in elf.symbols(library)]
    renames = {f"v{i}": f"other{i * 7}" for i in range(8)}
    edit(library, rename_dynamic_symbols=renames)
    assert [each.name for each in elf.symbols(library)] != [renames.get(n, n) for n in before]
    assert call(library, "bound") == ["1"]
