"""Unsuitable and damaged inputs get a message that says what they are, and stay untouched."""

import dataclasses
import os
import random
import shutil
import struct

import pytest

from gpu_sandbox import elf
from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.elf.sections import sections
from tests.elf.kit import (
    LONG_PATH,
    PATCHELF,
    drop_section_headers,
    dynamic_entry_offset,
    poke,
    rewrite_file_header,
    rewrite_segments,
    section,
)
from tests.support import compile_c, run, shared_library

EDITS = elf.Edits(set_rpath=LONG_PATH, rename_dynamic_symbols={"answer": "reply"})
MAIN = "int main(void) {}"


def assert_refused(path, words, edits=EDITS):
    with open(path, "rb") as stream:
        before, listing = stream.read(1 << 20), sorted(path.parent.iterdir())
    with pytest.raises(GpuSandboxError, match=words) as caught:
        elf.apply(path, edits)
    assert caught.value.subject == str(path)
    with open(path, "rb") as stream:
        assert (stream.read(1 << 20), sorted(path.parent.iterdir())) == (before, listing)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "is empty"),
        (b"!<arch>\n/  ", "ar archive"),
        (b"/* GNU ld script\n*/\nGROUP ( libc.so.6 )", "linker script"),
        (b"INPUT(libncurses.so.6 -ltinfo)\n", "linker script"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"#!/bin/sh\n", "is a script"),
        (b"PK\3\4", "zip archive"),
        (b"\x1f\x8b\x08", "compressed"),
        (b"MZ\x90", "Windows"),
        (b"\xcf\xfa\xed\xfe", "Mach-O"),
        (b"hello", "not an ELF file"),
        (b"\x7fELF\2\1\1", "cut off"),
        (b"\x7fELF\7\1" + bytes(99), "word size"),
    ],
)
def test_other_kinds_of_file(data, words, tmp_path):
    (tmp_path / "liba.so").write_bytes(data)
    assert_refused(tmp_path / "liba.so", words)


@pytest.mark.parametrize(
    ("flag", "words"),
    [("-static", "statically linked"), ("-static-pie", "static PIE"), ("-c", "object file")],
)
def test_files_that_no_loader_reads(flag, words, tmp_path):
    assert_refused(compile_c(tmp_path / "file", MAIN, flag), words)


@pytest.mark.parametrize("tool", ["objcopy", "llvm-objcopy"])
def test_a_debug_only_file(tool, library):
    run(tool, "--only-keep-debug", library)
    assert elf.read(library).kind == "debug"
    assert_refused(library, "only debug information")


def test_an_empty_dynamic_segment_is_not_taken_for_debug_information(program):
    set_last(program, "PT_DYNAMIC", p_filesz=0)
    assert_refused(program, "no dynamic table")
    elf.apply(program, elf.Edits(interpreter="/ld.so"))
    assert elf.read(program).interpreter == "/ld.so"


def test_the_loader_itself(program):
    shutil.copy(elf.read(program).interpreter, program)
    assert_refused(program, "is a dynamic loader")


def test_a_library_has_no_interpreter_to_set(library):
    assert_refused(library, "has no interpreter", elf.Edits(interpreter="/lib/ld.so"))


def test_a_resolution_cache_that_would_go_stale(library, tmp_path):
    shared_library(tmp_path / "deps/libdep.so")
    run(PATCHELF, "--add-needed", "libdep.so", "--set-rpath", tmp_path / "deps", library)
    run(PATCHELF, "--build-resolution-cache", library)
    assert_refused(library, "resolution cache")
    elf.apply(library, elf.Edits(soname="no-effect-on-the-cache.so"))


def test_things_that_are_not_files(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, words in (("pipe", "is a pipe"), (".", "is a folder"), ("absent", "no such file")):
        with pytest.raises(GpuSandboxError, match=words):
            elf.read(tmp_path / name)


@pytest.mark.parametrize("sectionless", [False, True])
def test_a_file_cut_off_anywhere(sectionless, library):
    size = (drop_section_headers(library) if sectionless else library).stat().st_size
    for length in range(size - 1, 4, -397):
        os.truncate(library, length)
        assert_refused(library, "cut off")


def set_entry(path, tag, value):
    poke(path, dynamic_entry_offset(path, tag) + 8, struct.pack("<Q", value))


def set_last(path, kind, **fields):
    def change(headers):
        [each for each in headers if each.p_type == kind][-1].update(fields)
        return headers

    rewrite_segments(path, change)


DAMAGE = {
    "string table lies outside": lambda path: set_entry(path, "DT_STRSZ", 2**63),
    "name lies outside": lambda path: (
        set_entry(path, "DT_SYMTAB", section(path, ".text").sh_addr)
        or set_entry(path, "DT_STRSZ", 1)
    ),
    "overlap": lambda path: set_entry(path, "DT_VERSYM", section(path, ".dynsym").sh_addr),
    "wrong size": lambda path: rewrite_file_header(path, e_phentsize=3),
    "over 1024 program headers": lambda path: rewrite_file_header(path, e_phnum=0xFFFF),
    "over 4194304": lambda path: poke(path, section(path, ".gnu.hash").sh_offset, b"\xff" * 4),
    "and relocations overlap": lambda path: set_entry(
        path, "DT_RELA", section(path, ".dynsym").sh_addr + 24
    ),
    "smaller in memory": lambda path: set_last(path, "PT_LOAD", p_memsz=8),
    "not a power of two": lambda path: set_last(path, "PT_LOAD", p_align=0x3000),
    "no address space": lambda path: set_last(path, "PT_LOAD", p_memsz=2**64 - 2**12),
}


@pytest.mark.parametrize("words", DAMAGE)
def test_damage_is_named(words, library):
    DAMAGE[words](library)
    assert_refused(library, words)


@pytest.mark.parametrize("size", [0, 4])
def test_an_interpreter_with_no_end(size, program):
    # From fuzzing: moving such a name used to change it.
    set_last(program, "PT_INTERP", p_filesz=size)
    assert_refused(program, "interpreter's name has no end")


def test_an_interpreter_inside_another_table(program):
    # From fuzzing: rewriting that table used to change the name.
    set_last(program, "PT_INTERP", p_offset=section(program, ".dynamic").sh_offset + 32)
    assert_refused(program, r"\.dynamic and \.interp overlap")


def test_a_hash_chain_that_loops(tmp_path):
    library = shared_library(tmp_path / "liba.so", "int answer;", "-Wl,--hash-style=sysv")
    table = section(library, ".hash")
    poke(library, table.sh_offset + 8, struct.pack("<I", 1) * (table.sh_size // 4 - 2))
    assert_refused(library, "broken chain")


def test_a_table_past_the_limit_is_not_read(library):
    os.truncate(library, 1 << 30)
    set_last(library, "PT_LOAD", p_filesz=1 << 29, p_memsz=1 << 29)
    set_entry(library, "DT_STRTAB", section(library, ".data").sh_addr)
    set_entry(library, "DT_STRSZ", 300 << 20)
    assert_refused(library, "larger than 256 MiB")


def test_names_that_share_one_long_tail(tmp_path):
    source = "".join(f"int v{i};" for i in range(400)) + f"int {'x' * 100_000};"
    library = shared_library(tmp_path / "liba.so", source)
    table, strings = section(library, ".dynsym"), section(library, ".dynstr")
    start = library.read_bytes().index(b"xxxx", strings.sh_offset) - strings.sh_offset
    for offset in range(table.sh_offset, table.sh_offset + table.sh_size, 24):
        poke(library, offset, struct.pack("<I", start))
    assert_refused(library, "far longer than their string table")


def test_random_damage_gives_a_readable_file_or_a_message(library, tmp_path):
    data, chance, outcomes = library.read_bytes(), random.Random(1), set()
    table = section(library, ".dynamic")
    places = [*range(1400), *range(table.sh_offset, table.sh_offset + table.sh_size)]
    for _ in range(400):
        damaged = bytearray(data)
        for place in chance.sample(places, 3):
            damaged[place] = chance.choice((0, 1, 0x7F, 0xFF, chance.randrange(256)))
        for name in (library, tmp_path / "out"):  # ext4 flushes a file that replaces another.
            name.unlink(missing_ok=True)
        library.write_bytes(damaged)
        try:
            elf.read(library), elf.symbols(library), sections(library)
            elf.apply(library, EDITS, tmp_path / "out")
        except GpuSandboxError:
            outcomes.add("refused")
        else:
            facts = elf.read(tmp_path / "out")
            assert LONG_PATH in (facts.runpath, facts.rpath)
            outcomes.add("edited")
    assert outcomes == {"refused", "edited"}


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"add_needed": [""]}, "cannot be a name"),
        ({"soname": "a\0b"}, "cannot be a name"),
        ({"rename_dynamic_symbols": {"a@V1": "b"}}, "names a version"),
        ({"interpreter": "/" * 5000}, "longer than"),
        ({"rpath_tag": "RPATH"}, "rpath or runpath"),
        ({"os_abi": "plan9"}, "unrecognized OS ABI"),
        ({"page_size": 5000}, "power of two"),
    ],
)
def test_edits_that_cannot_be_made(fields, words):
    with pytest.raises(GpuSandboxError, match=words):
        elf.Edits(**fields)


@pytest.mark.parametrize("name", [each.name for each in dataclasses.fields(elf.Edits)])
def test_every_field_has_its_type_checked(name):
    takes_text = name in ("soname", "set_rpath", "rpath_tag", "interpreter", "os_abi")
    takes_flag = isinstance(getattr(elf.Edits(), name), bool) or name == "execstack"
    for value in (True if takes_text else "clear", 0 if takes_flag else False, b"a", [1], {"a": 1}):
        with pytest.raises(TypeError, match=f"{name}: has the wrong type") as caught:
            elf.Edits(**{name: value})
        assert isinstance(caught.value, GpuSandboxError)
