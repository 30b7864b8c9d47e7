"""The confirmation notices a missing edit, an edit too many, and each kind of corruption."""

import dataclasses
import json
import struct
import sys

import pytest

from gpu_sandbox import elf
from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.elf import contents, hashes
from tests.elf.kit import (
    LONG_PATH,
    dynamic_entry_offset,
    edit,
    poke,
    readelf,
    rewrite_segments,
    section,
)
from tests.support import ROOT, run, shared_library

ONE_EACH = {
    "soname": "other.so",
    "add_needed": ["liba.so"],
    "remove_needed": ["libc.so.6"],
    "replace_needed": {"libc.so.6": "libd.so"},
    "set_rpath": "/x",
    "clear_symbol_versions": ["puts"],
    "rename_dynamic_symbols": {"puts": "say"},
    "interpreter": "/lib/other.so",
    "os_abi": "freebsd",
    "execstack": True,
    "no_default_lib": True,
}
# Large enough for LIEF to be given an excerpt.
BULKY = "const char bulk[1 << 20] = {1}; int zeroed; int *pointer = &zeroed;" + "".join(
    f"int f{i}(void) {{ return {i}; }} void *p{i} = f{i};" for i in range(20)
)
EDITS = elf.Edits(
    add_needed=["libm.so.6"],
    set_rpath=LONG_PATH,
    rename_dynamic_symbols={f"f{i}": f"renamed{i}" for i in range(20)},
)


@pytest.mark.parametrize("name", ONE_EACH)
def test_a_missing_or_unasked_edit(name, program, tmp_path):
    edits, edited = elf.Edits(**{name: ONE_EACH[name]}), tmp_path / "edited"
    elf.apply(program, edits, edited)
    elf.check(program, edited, edits)
    with pytest.raises(GpuSandboxError, match="with the edits made"):
        elf.check(program, program, edits)
    with pytest.raises(GpuSandboxError, match="with the edits made"):
        elf.check(program, edited, elf.Edits())


@pytest.fixture(scope="module")
def bulky(tmp_path_factory):
    path = tmp_path_factory.mktemp("check") / "libbulky.so"
    return shared_library(path, BULKY, "-fuse-ld=lld", "-Wl,--hash-style=both")


def change_load(index, **steps):
    def change(headers):
        load = [each for each in headers if each.p_type == "PT_LOAD"][index]
        load.update({name: load[name] + step for name, step in steps.items()})
        return headers

    return lambda path: rewrite_segments(path, change)


def overwrite(name, at, data):
    return lambda path: poke(path, section(path, name).sh_offset + at, data)


CORRUPTIONS = {
    "code": (overwrite(".text", 9, b"\xcc\xcc"), "is not metadata"),
    "data outside the excerpt": (overwrite(".rodata", 500_000, b"\1"), "is not metadata"),
    "a symbol's value": (overwrite(".dynsym", 24 * 9 + 8, b"\xff\xff"), "symbols lack"),
    "a relocation": (overwrite(".rela.dyn", 16, struct.pack("<Q", 5)), "relocation at"),
    "the filter": (overwrite(".gnu.hash", 16, bytes(64)), "DT_GNU_HASH does not lead"),
    "an old segment": (change_load(0, p_flags=2), "loadable segment changed"),
    "read-only": (change_load(-1, p_flags=-2), "not writable"),
    "alignment": (change_load(-1, p_align=(1 << 30) - 4096), "offset and address disagree"),
}


@pytest.mark.parametrize("name", CORRUPTIONS)
def test_corruption(name, bulky, tmp_path):
    corrupt, words = CORRUPTIONS[name]
    elf.apply(bulky, EDITS, tmp_path / "edited")
    elf.check(bulky, tmp_path / "edited", EDITS)
    corrupt(tmp_path / "edited")
    with pytest.raises(GpuSandboxError, match=words):
        elf.check(bulky, tmp_path / "edited", EDITS)


@pytest.mark.parametrize(
    ("module", "name", "broken", "words"),
    [
        (hashes, "gnu_hash", len, "DT_GNU_HASH does not lead"),
        (hashes, "sysv_hash", len, "DT_HASH does not lead"),
        (contents, "renumber", lambda *_: [], "binds another symbol"),
    ],
)
def test_a_fault_in_the_editor(module, name, broken, words, bulky, tmp_path, monkeypatch):
    monkeypatch.setattr(module, name, broken)
    elf.apply(bulky, EDITS, tmp_path / "edited")
    with pytest.raises(GpuSandboxError, match=words):
        elf.check(bulky, tmp_path / "edited", EDITS)


@pytest.mark.parametrize("length", [0, 30, 3000])
def test_a_result_that_is_cut_off(length, library, tmp_path):
    (tmp_path / "edited").write_bytes(library.read_bytes()[:length])
    with pytest.raises(GpuSandboxError, match=r"is empty|cut off"):
        elf.check(library, tmp_path / "edited", elf.Edits())


@pytest.mark.filterwarnings("error")
def test_a_tag_that_lief_does_not_know(library):
    poke(library, dynamic_entry_offset(library, "DT_FINI"), struct.pack("<Q", 0x6000ABCD))
    assert "6000abcd" in readelf(edit(library, soname="other.so"), "--dynamic")


def test_the_actions(bulky, tmp_path):
    def action(name, edits):
        request = {"src": str(bulky), "out": "out.so", "stamp": "stamp", "edits": edits}
        (tmp_path / "request.json").write_text(json.dumps(request))
        launch = (sys.executable, ROOT / "tools/launch.py", "", name, "request.json")
        return run(*launch, cwd=tmp_path, check=False).returncode

    assert action("patchelf", {}) == 0
    assert (tmp_path / "out.so").read_bytes() == bulky.read_bytes()
    edits = dataclasses.asdict(EDITS)
    assert (action("patchelf_check", edits), (tmp_path / "stamp").exists()) == (1, False)
    assert action("patchelf", edits) == 0
    assert (action("patchelf_check", edits), (tmp_path / "stamp").exists()) == (0, True)
    # The action ran with another seed for Python's string hashes.
    elf.apply(bulky, EDITS, tmp_path / "again.so")
    assert (tmp_path / "again.so").read_bytes() == (tmp_path / "out.so").read_bytes()


def test_an_edit_imports_no_other_package(library):
    code = "import sys; from gpu_sandbox import elf; elf.apply(sys.argv[1], elf.Edits(soname='x'))"
    run(sys.executable, "-S", "-c", code, library, env={"PYTHONPATH": str(ROOT / "tools")})
    assert elf.read(library).soname == "x"
