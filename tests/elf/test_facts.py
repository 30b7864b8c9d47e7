"""What the readers report, against readelf and against how the files were built."""

import re
from pathlib import Path

import pytest

from gpu_sandbox import elf
from gpu_sandbox.elf.sections import sections
from gpu_sandbox.elf.source import open_source
from tests.elf.kit import (
    drop_section_headers,
    dynamic_strings,
    poke,
    readelf,
    rewrite_segments,
    section,
    segments,
)
from tests.support import compile_c, run, shared_library

MACHINES = {
    "gcc": ("x86_64", 64, True),
    "aarch64-linux-gnu-gcc": ("aarch64", 64, True),
    "i686-linux-gnu-gcc": ("i386", 32, True),
    "powerpc-linux-gnu-gcc": ("ppc", 32, False),
    "s390x-linux-gnu-gcc": ("s390", 64, False),
}


@pytest.mark.parametrize("compiler", MACHINES)
def test_a_real_library_reads_as_readelf_reads_it(compiler):
    path = Path(run(compiler, "-print-file-name=libm.so.6").stdout.strip())
    facts = elf.read(path)
    assert (facts.machine, facts.bits, facts.little_endian) == MACHINES[compiler]
    assert (facts.kind, facts.soname) == ("shared", "libm.so.6")
    assert list(facts.needed) == dynamic_strings(path, "NEEDED")
    assert [
        (each.offset, each.address, each.memory_size, each.flags) for each in facts.segments
    ] == [
        (each.p_offset, each.p_vaddr, each.p_memsz, each.p_flags)
        for each in segments(path, "PT_LOAD")
    ]
    versions = readelf(path, "--version-info")
    assert list(facts.version_definitions) == re.findall(r"Cnt: \d+  Name: (\S+)", versions)[1:]
    needed = [name for names in facts.version_needs.values() for name in names]
    assert needed == re.findall(r"Name: (\S+)  Flags: none", versions)

    def spelled(symbol):
        at = "@@" if symbol.defined and not symbol.hidden else "@"
        labelled = symbol.version not in (None, symbol.name)
        return f"{symbol.name}{at}{symbol.version}" if labelled else symbol.name

    rows = re.findall(r"(GLOBAL|WEAK) +\w+ +(?:\[.*?\] +)?(\w+) (\S+)", readelf(path, "--dyn-syms"))
    assert len(rows) > 500
    assert [(each.weak, each.defined, spelled(each)) for each in elf.symbols(path)] == [
        (binding == "WEAK", index != "UND", name) for binding, index, name in rows
    ]


@pytest.mark.parametrize(
    ("flag", "kind"),
    [
        ("-pie", "pie"),
        ("-no-pie", "executable"),
        ("-static", "static"),
        ("-static-pie", "static-pie"),
        ("-c", "object"),
    ],
)
def test_kinds(flag, kind, tmp_path):
    facts = elf.read(compile_c(tmp_path / "file", "int main(void) {}", flag))
    assert facts.kind == kind
    assert (facts.interpreter is not None) == (kind in ("pie", "executable"))


def test_a_library_that_can_be_run_is_still_a_library():
    facts = elf.read(run("gcc", "-print-file-name=libc.so.6").stdout.strip())
    assert facts.interpreter
    assert facts.kind == "shared"


def test_an_import_names_its_library_unless_the_need_is_weak(library):
    (atoi,) = (each for each in elf.symbols(library) if each.name == "atoi")
    assert atoi == elf.Symbol("atoi", False, False, "GLIBC_2.2.5", "libc.so.6", False)
    assert elf.read(library).version_needs == {"libc.so.6": ("GLIBC_2.2.5",)}
    poke(library, section(library, ".gnu.version_r").sh_offset + 20, b"\2")
    assert "Flags: WEAK" in readelf(library, "--version-info")
    assert elf.read(library).version_needs == {}


def test_only_sections_depend_on_section_headers(library):
    text, before = section(library, ".text"), (elf.read(library), elf.symbols(library))
    assert sections(library)[".text"] == (text.sh_offset, text.sh_size)
    assert ".bss" not in sections(library)
    drop_section_headers(library)
    assert (elf.read(library), elf.symbols(library)) == before
    assert sections(library) == {}


def test_an_executable_stack_is_reported(library, tmp_path):
    assert not elf.read(library).execstack
    assert elf.read(shared_library(tmp_path / "liba.so", "", "-Wl,-z,execstack")).execstack


@pytest.mark.parametrize(
    ("compiler", "expected"), [("gcc", True), ("aarch64-linux-gnu-gcc", False)]
)
def test_an_unstated_stack_is_the_machines_default(compiler, expected, tmp_path):
    library = shared_library(tmp_path / "liba.so", cc=compiler)
    rewrite_segments(library, lambda found: [h for h in found if h.p_type != "PT_GNU_STACK"])
    assert elf.read(library).execstack == expected


def test_is_elf(library, tmp_path):
    (tmp_path / "short").write_bytes(b"\x7fE")
    assert elf.is_elf(library)
    assert not any(map(elf.is_elf, (tmp_path, tmp_path / "short", tmp_path / "absent", __file__)))


def test_symbols_of_a_library_with_no_soname_needs_or_versions(tmp_path):
    library = compile_c(tmp_path / "a.so", "extern int a; int *b = &a;", "-shared", "-nostdlib")
    assert {each.name: each.defined for each in elf.symbols(library)} == {"a": False, "b": True}


def test_a_closed_file_is_not_read_through_a_reused_descriptor(library, program):
    with open_source(library) as source:
        pass
    with open_source(program), pytest.raises(ValueError, match="after the file was closed"):
        source.read(0, 4, "its start")
