"""Live bytes stay put, and the added segment is well placed, whatever the input's layout."""

import re

import pytest
from elftools.elf.elffile import ELFFile

from gpu_sandbox import elf
from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.elf import layout
from gpu_sandbox.elf.appended_segment import place_appended_segment
from tests.elf.kit import (
    LONG_PATH,
    PATCHELF,
    drop_section_headers,
    dynamic_strings,
    edit,
    file_header,
    placed_first,
    poke,
    readelf,
    rewrite_file_header,
    rewrite_segments,
    section,
    segments,
)
from tests.support import compile_c, run, shared_library

GROWTH = {"set_rpath": LONG_PATH, "add_needed": ["libm.so.6"]}
FATBIN = """
__attribute__((section(".nv_fatbin"))) const int fatbin[64] = {[1] = 40, [63] = 2};
int zeroed[100];
int answer(void) { const volatile int *at = fatbin; return at[0] + at[1] + at[63] + zeroed[9]; }
"""


def live_sections(path):
    with open(path, "rb") as stream:
        return {
            each.name: (each["sh_offset"], each["sh_addr"], each.data())
            for each in ELFFile(stream).iter_sections()
            if each["sh_type"] in ("SHT_PROGBITS", "SHT_RELA", "SHT_SYMTAB", "SHT_INIT_ARRAY")
            and each.name != ".interp"
        }


def header_segment(path):
    """The one PT_LOAD that holds all program headers."""
    header = file_header(path)
    end = header.e_phoff + header.e_phnum * header.e_phentsize
    (load,) = (
        each
        for each in segments(path, "PT_LOAD")
        if each.p_offset <= header.e_phoff and end <= each.p_offset + each.p_filesz
    )
    return load


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_code_data_and_program_headers_stay_put(linker, tmp_path, call):
    library = shared_library(tmp_path / "liba.so", FATBIN, f"-fuse-ld={linker}")
    before, loads = live_sections(library), segments(library, "PT_LOAD")
    edit(library, **GROWTH)
    assert live_sections(library) == before
    assert segments(library, "PT_LOAD")[:-1] == loads
    assert file_header(library).e_phoff == 64
    assert call(library, "answer") == ["42"]


@pytest.mark.parametrize("first", [".init", ".nv_fatbin"])
@pytest.mark.parametrize("later", ["true", "strip", "objcopy", "llvm-strip"])
def test_headers_move_when_live_bytes_follow_them(first, later, tmp_path, call):
    library = shared_library(tmp_path / "liba.so", FATBIN, *placed_first(tmp_path, first))
    before = live_sections(library)
    edit(library, **GROWTH)
    assert live_sections(library) == before
    assert header_segment(library) == segments(library, "PT_LOAD")[-1]
    run(later, library)
    assert call(library, "answer") == ["42"]
    edit(library, soname="a-second-edit.so")
    assert call(library, "answer") == ["42"]


def test_zeros_after_the_headers_are_not_taken_for_free_space(tmp_path, call):
    source = FATBIN.replace("[1] = 40", "[40] = 40").replace("at[1]", "at[1] + at[40]")
    library = shared_library(tmp_path / "liba.so", source, *placed_first(tmp_path, ".nv_fatbin"))
    edit(drop_section_headers(library), **GROWTH)
    assert call(library, "answer") == ["42"]


def test_moved_headers_are_where_old_kernels_look(tmp_path):
    source = (
        FATBIN
        + """#include <elf.h>
    extern const Elf64_Ehdr __ehdr_start;
    unsigned long getauxval(unsigned long);
    int main(void) { return getauxval(AT_PHDR) != (long)&__ehdr_start + __ehdr_start.e_phoff; }"""
    )
    program = compile_c(tmp_path / "main", source, "-pie", *placed_first(tmp_path, ".nv_fatbin"))
    edit(program, **GROWTH)
    load = header_segment(program)
    assert load.p_offset == load.p_vaddr > 0
    run(program)


@pytest.mark.parametrize("size", [0x1000, 0x10000, 0x200000])
def test_the_segment_has_the_files_alignment_and_no_padding(size, tmp_path, call):
    flags = (f"-Wl,-z,max-page-size={size}", "-Wl,-z,noseparate-code")
    library = shared_library(tmp_path / "liba.so", FATBIN, *flags)
    before = library.stat().st_size
    *_, below, added = segments(edit(library, **GROWTH), "PT_LOAD")
    assert added.p_align == size
    assert (added.p_vaddr - added.p_offset) % size == 0
    assert added.p_vaddr // size > (below.p_vaddr + below.p_memsz) // size
    assert library.stat().st_size - before < 2048
    assert call(library, "answer") == ["42"]


@pytest.mark.parametrize(("asked", "expected"), [(65536, 65536), (512, 4096)])
def test_page_size_only_raises_the_alignment(asked, expected, library):
    assert segments(edit(library, page_size=asked, **GROWTH), "PT_LOAD")[-1].p_align == expected


def test_program_headers_outside_every_segment(library, call):
    header, data = file_header(library), library.read_bytes()
    poke(library, len(data), data[header.e_phoff :][: header.e_phnum * header.e_phentsize])
    rewrite_file_header(library, e_phoff=len(data))
    assert call(library, "answer") == ["42"]
    edit(library, **GROWTH)
    assert header_segment(library) == segments(library, "PT_LOAD")[-1]
    assert call(library, "answer") == ["42"]


def test_patchelf_and_this_editor_take_turns(library, program, call):
    for turn in range(3):
        for path in (library, program):
            run(PATCHELF, "--set-rpath", LONG_PATH * (2 * turn + 1), path)
            edit(path, set_rpath=LONG_PATH * (2 * turn + 2), add_needed=["libm.so.6"])
        assert call(library, "answer") == ["42"]
        assert run(program).stdout == "ran\n"


@pytest.mark.parametrize("later", ["true", "strip", "llvm-strip"])
@pytest.mark.parametrize("table", [".dynamic", ".dynstr"])
def test_a_segment_that_held_only_a_moved_table(table, later, tmp_path, call):
    # lld does this to the dynamic table of a small library, and older patchelfs to the strings.
    script = tmp_path / "alone.ld"
    script.write_text(
        "SECTIONS { . = 0x20120; .dynstr : { *(.dynstr) } . = 0x40000; } INSERT AFTER .data;"
    )
    flags = ["-fuse-ld=lld", "-nostdlib"] if table == ".dynamic" else [f"-Wl,-T,{script}"]
    library = shared_library(tmp_path / "liba.so", "int answer(void) { return 42; }", *flags)
    assert re.search(rf"\d +{re.escape(table)} \n.*\n", readelf(library, "--segments"))
    edit(edit(library, **GROWTH), soname="a-second-edit.so")
    run(later, library)
    assert call(library, "answer") == ["42"]


def note(name, owner, align):
    return f"""__asm__(".section {name},\\"a\\",@note; .balign {align}; .long 4, 8, 99;"
    ".asciz \\"{owner}\\"; .quad 7; .text");"""


@pytest.mark.parametrize("linker", ["bfd", "lld", "mold"])
def test_notes_of_mixed_alignment_survive(linker, tmp_path):
    source = note(".note.eight", "GNU", 8) + note(".note.four", "GNU", 4) + "int main(void) {}"
    program = compile_c(tmp_path / "main", source, f"-fuse-ld={linker}", "-Wl,--build-id")
    before, old = readelf(program, "--notes"), segments(program, "PT_NOTE")
    edit(program, **GROWTH)
    assert segments(program, "PT_NOTE") != old
    assert all(each.p_vaddr % each.p_align == 0 for each in segments(program, "PT_NOTE"))
    assert readelf(program, "--notes") == before
    run(program)


def test_a_note_that_may_hold_offsets_does_not_move(tmp_path, call):
    source = note(".note.mine", "Own", 4) + FATBIN
    library = shared_library(tmp_path / "liba.so", source, *placed_first(tmp_path, ".note.mine"))
    before = segments(library, "PT_NOTE")
    assert before[0].p_offset == 64 + 56 * file_header(library).e_phnum
    assert segments(edit(library, **GROWTH), "PT_NOTE") == before
    assert call(library, "answer") == ["42"]


READS_DYNAMIC = """#include <link.h>
#include <string.h>
extern const char __ehdr_start;
static const char *at(ElfW(Addr) a) {
  return a < (ElfW(Addr))&__ehdr_start ? &__ehdr_start + a : (char *)a;
}
int answer(void) {
  const char *strings = 0;
  const ElfW(Sym) *symbols = 0;
  for (ElfW(Dyn) *entry = _DYNAMIC; entry->d_tag; entry++) {
    if (entry->d_tag == DT_STRTAB) strings = at(entry->d_un.d_ptr);
    if (entry->d_tag == DT_SYMTAB) symbols = (void *)at(entry->d_un.d_ptr);
  }
  for (int i = 1;; i++) if (!strcmp(strings + symbols[i].st_name, "renamed")) return 42;
}
int original(void) { return 0; }
"""


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_code_that_reads_its_dynamic_table(linker, tmp_path, call):
    library = shared_library(tmp_path / "liba.so", READS_DYNAMIC, f"-fuse-ld={linker}")
    edit(library, rename_dynamic_symbols={"original": "renamed"}, **GROWTH)
    assert call(library, "answer") == ["42"]


def test_a_moved_dynamic_table_is_writable(tmp_path):
    flags = ("-fuse-ld=lld", "-Wl,-z,rodynamic", "-Wl,--no-as-needed", "-lm")
    program = compile_c(tmp_path / "main", "int main(void) {}", *flags)
    # The table would fit where it is, but the loader writes into DT_DEBUG.
    edit(program, remove_needed=["libm.so.6"], add_debug_tag=True)
    (table,), added = segments(program, "PT_DYNAMIC"), segments(program, "PT_LOAD")[-1]
    assert table.p_vaddr > added.p_vaddr
    assert added.p_flags == 6
    run(program)


def test_a_string_that_is_the_tail_of_another(tmp_path, call):
    source = "int answer(void) { return 42; }"
    library = shared_library(tmp_path / "liba.so", source, "-Wl,-rpath,/opt/answer")
    assert library.read_bytes()[: section(library, ".text").sh_offset].count(b"answer") == 1
    edit(library, set_rpath="/x")
    assert call(library, "answer") == ["42"]


def test_adding_a_library_that_is_listed_twice_lists_it_once(library):
    # From the random sequences: the editor kept the repeat, and the check did not expect it.
    edit(library, add_needed=["liba.so", "libb.so"], replace_needed={"libb.so": "liba.so"})
    edit(library, add_needed=["liba.so"])
    assert dynamic_strings(library, "NEEDED") == ["liba.so", "libc.so.6"]


def test_edits_that_change_nothing_give_the_same_bytes(library, tmp_path):
    same = elf.Edits(
        soname="libplain.so",
        remove_needed=["absent"],
        replace_needed={"libc.so.6": "libc.so.6"},
        rename_dynamic_symbols={"absent": "other", "answer": "answer"},
        remove_rpath=True,
        execstack=False,
    )
    for edits in (elf.Edits(), same):
        elf.apply(library, edits, tmp_path / "out")
        assert (tmp_path / "out").read_bytes() == library.read_bytes()


@pytest.mark.parametrize("first", [None, ".init"])
def test_later_edits_reuse_the_segment(first, tmp_path, call):
    flags = placed_first(tmp_path, first) if first else ["-fuse-ld=lld"]
    library = edit(shared_library(tmp_path / "liba.so", FATBIN, *flags), **GROWTH)
    once, count = library.read_bytes(), file_header(library).e_phnum
    assert edit(library, **GROWTH).read_bytes() == once
    for number in range(10):
        edit(library, add_rpath=[f"/{number}"], soname="first" if number % 2 else "second")
    assert file_header(library).e_phnum == count
    assert library.stat().st_size - len(once) < 10 * (len(LONG_PATH) + 40)
    assert call(library, "answer") == ["42"]


def test_data_appended_after_an_edit_is_kept(library, call):
    size = edit(library, **GROWTH).stat().st_size
    poke(library, size, b"a signature")
    edit(library, soname="libsomething-longer.so")
    assert library.read_bytes()[size:].startswith(b"a signature")
    assert call(library, "answer") == ["42"]


def test_a_shorter_interpreter_needs_no_segment(program, tmp_path):
    (tmp_path / "ld").symlink_to(elf.read(program).interpreter)
    size = program.stat().st_size
    edit(program, interpreter="./ld")
    assert program.stat().st_size == size
    assert "interpreter: ./ld]" in readelf(program, "--segments")
    assert run(program, cwd=tmp_path).stdout == "ran\n"


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_a_shorter_interpreter_that_has_to_move(linker, program, tmp_path):
    loader, flags = (
        elf.read(program).interpreter,
        (f"-fuse-ld={linker}", "-Wl,--dynamic-linker,/" + "l" * 79),
    )
    program = compile_c(tmp_path / "main", "int main(void) {}", *flags)
    added = segments(edit(program, interpreter=loader, set_rpath="$ORIGIN/../lib"), "PT_LOAD")[-1]
    assert added.p_offset + added.p_filesz == program.stat().st_size
    run(program)


@pytest.mark.parametrize(
    ("error", "words"), [(8, "is planned at .* and written at"), (-32, "would overlap")]
)
def test_a_wrong_layout_is_never_written(error, words, program, monkeypatch):
    def place(image, loads, sizes, **options):
        wrong = {table: max(1, size + error) for table, size in sizes.items()}
        return place_appended_segment(image, loads, wrong, **options)

    before = program.read_bytes()
    monkeypatch.setattr(layout, "place_appended_segment", place)
    with pytest.raises(GpuSandboxError, match=words):
        elf.apply(program, elf.Edits(**GROWTH))
    assert program.read_bytes() == before


@pytest.mark.parametrize("base", [2**62, 0xFFFFFFFF80000000])
def test_segments_at_high_addresses(base, tmp_path):
    flags = ("-nostdlib", f"-Wl,-Ttext-segment={base:#x}")
    library = edit(shared_library(tmp_path / "liba.so", "int answer;", *flags), **GROWTH)
    assert dynamic_strings(library, "RUNPATH") == [LONG_PATH]
    assert segments(library, "PT_LOAD")[-1].p_vaddr > base


def test_data_that_shares_the_interpreters_segment_is_kept(tmp_path):
    script = tmp_path / "after.ld"
    script.write_text("SECTIONS { .mine : { *(.mine) } } INSERT AFTER .interp;")
    source = """__attribute__((section(".mine"))) const char mine[] = "intact";
    int puts(const char *); int main(void) { puts(mine); }"""
    program = compile_c(tmp_path / "main", source, f"-Wl,-T,{script}")
    mine, loader = section(program, ".mine"), elf.read(program).interpreter

    def widen(headers):
        (interpreter,) = (each for each in headers if each.p_type == "PT_INTERP")
        interpreter.p_filesz = mine.sh_offset + mine.sh_size - interpreter.p_offset
        return headers

    rewrite_segments(program, widen)
    assert run(edit(program, interpreter=f"///{loader}")).stdout == "intact\n"


STACK = r"""#include <stdio.h>
#include <string.h>
int main(void) {
  char line[4096];
  for (FILE *maps = fopen("/proc/self/maps", "r"); fgets(line, sizeof line, maps);)
    if (strstr(line, "[stack]")) printf("%.3s", strchr(line, ' ') + 1);
}"""


@pytest.mark.parametrize("kind", ["-pie", "-static"])
def test_the_stack_flag_takes_effect(kind, tmp_path):
    program = compile_c(tmp_path / "main", STACK, kind, "-Wl,-z,execstack")
    assert (elf.read(program).execstack, run(program).stdout) == (True, "rwx")
    edit(program, execstack=False)
    assert (elf.read(program).execstack, run(program).stdout) == (False, "rw-")
    assert run(edit(program, execstack=True)).stdout == "rwx"


@pytest.mark.parametrize("spare", ["none", "gap", "null"])
def test_a_missing_stack_header_is_added(spare, tmp_path, call):
    def change(headers):
        for each in headers:
            if each.p_type == "PT_GNU_STACK":
                each.p_type = "PT_NULL"
        return [each for each in headers if each.p_type != "PT_NULL" or spare == "null"]

    library = shared_library(tmp_path / "liba.so", FATBIN)
    rewrite_segments(library, change)
    if spare == "none":
        edit(library, **GROWTH)  # Takes the gap.
    assert elf.read(library).execstack
    edit(library, execstack=False)
    assert re.search(r"GNU_STACK .* RW ", readelf(library, "--segments"))
    assert file_header(library).e_phoff == 64
    assert call(library, "answer") == ["42"]


def test_no_default_lib_takes_effect(program):
    edit(program, no_default_lib=True)
    assert re.search(r"Flags:.* NODEFLIB PIE", readelf(program, "--dynamic"))
    assert "libc.so.6: cannot open" in run(program, code=127, env={}).stderr


def test_names_need_not_be_utf8(library):
    name = b"/caf\xe9".decode("utf-8", "surrogateescape")
    edit(library, set_rpath=name, soname="lib\u00e9.so", rename_dynamic_symbols={"other": name})
    assert (elf.read(library).runpath, elf.read(library).soname) == (name, "lib\u00e9.so")
    assert b"/caf\xe9\0" in library.read_bytes()
    assert len(dynamic_strings(library, "RUNPATH")) == 1
