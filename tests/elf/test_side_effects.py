"""An edit does what was asked and no more. What cannot be avoided gets one warning."""

import os
import zipfile

import pytest

from gpu_sandbox import elf
from tests.elf.kit import LONG_PATH, dynamic_strings, edit, placed_first, readelf, segments
from tests.support import compile_c, run, shared_library

ANSWER = "int answer(void) { return 42; }"
STORE = "/nix/store/0123456789abcdef-old"
BUILD_ID = bytes(range(100, 120))
BUILD_ID_FLAG = f"-Wl,--build-id=0x{BUILD_ID.hex()}"


@pytest.mark.parametrize(
    "flags",
    [("--set-rpath", ""), ("--force-rpath", "--set-rpath", ""), ("--add-rpath", ":")],
)
def test_an_empty_path_adds_no_tag(flags, command, library):
    before, done = library.read_bytes(), command(*flags, library)
    assert (done.returncode, done.stderr, library.read_bytes()) == (0, "", before)


def test_an_empty_soname_adds_no_tag(program):
    before = program.read_bytes()
    assert edit(program, soname="").read_bytes() == before


@pytest.mark.parametrize("flags", [("--set-rpath", ""), ("--shrink-rpath",)])
def test_an_emptied_rpath_leaves_the_programs_rpath_in_force(flags, command, tmp_path):
    old_tags = "-Wl,--disable-new-dtags"
    leaf = shared_library(tmp_path / "deps/libleaf.so")
    middle = shared_library(tmp_path / "deps/libmiddle.so", "", leaf, "-Wl,-rpath,/no", old_tags)
    link = ("-Wl,--no-as-needed", middle, f"-Wl,-rpath,{tmp_path}/deps", old_tags)
    program = compile_c(tmp_path / "main", "int main(void) {}", *link)
    assert command("--check", *flags, middle).returncode == 0
    assert (elf.read(middle).rpath, elf.read(middle).runpath) == ("", None)
    run(program)


def test_an_empty_output_does_not_mean_in_place(command, library):
    before, done = library.read_bytes(), command("--output", "", "--set-rpath", "/a", library)
    assert (done.returncode, library.read_bytes()) == (1, before)
    assert "--output: is empty" in done.stderr


def test_a_map_that_renames_nothing_is_reported(command, library, tmp_path):
    (tmp_path / "map").write_text("Answer reply\n")
    done = command("--rename-dynamic-symbols", tmp_path / "map", library)
    assert (done.returncode, done.stderr.count("warning: no symbol was renamed")) == (0, 1)


def test_an_empty_map_is_reported(command, library, tmp_path, caplog):
    (tmp_path / "map").write_text("# old new\n")
    assert command("--rename-dynamic-symbols", tmp_path / "map", library).returncode == 0
    assert "rename map has no" in caplog.text


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
@pytest.mark.parametrize("kind", ["-shared", "-pie"])
def test_the_build_id_stays_in_the_first_page(kind, linker, tmp_path, caplog):
    flags = (kind, "-fPIC", f"-fuse-ld={linker}", BUILD_ID_FLAG)
    path = edit(compile_c(tmp_path / "file", "int main(void) {}", *flags), set_rpath=LONG_PATH)
    page = path.read_bytes()[:4096]
    notes = [page[each.p_offset :][: each.p_filesz] for each in segments(path, "PT_NOTE")]
    assert any(BUILD_ID in each for each in notes)
    assert BUILD_ID.hex() in readelf(path, "--notes")
    assert not caplog.messages


def test_a_build_id_that_has_to_leave_is_reported_once(command, tmp_path):
    flags = (*placed_first(tmp_path, ".note.gnu.build-id"), BUILD_ID_FLAG)
    library = shared_library(tmp_path / "liba.so", ANSWER, *flags)
    done = command("--check", "--set-rpath", LONG_PATH, library)
    assert (done.returncode, done.stderr.count("warning: the build ID")) == (0, 1)
    assert command("--set-soname", "another-name.so", library).stderr == ""


def with_payload(path):
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("payload", "text")
    return path


def test_a_payload_that_is_no_longer_last_is_reported(command, program, caplog, tmp_path):
    elf.apply(with_payload(program), elf.Edits(set_rpath=LONG_PATH), tmp_path / "out")
    (logged,) = caplog.messages
    assert "no longer at the end of the file" in logged
    done = command("--set-rpath", LONG_PATH, program)
    assert (done.returncode, done.stderr) == (0, f"gpu-sandbox: {logged}\n")


def test_a_path_that_fits_leaves_the_payload_last(command, tmp_path):
    program = compile_c(tmp_path / "main", "int main(void) {}", f"-Wl,-rpath,{STORE}/lib")
    before = with_payload(program).read_bytes()
    done = command("--check", "--set-rpath", "$ORIGIN/../lib", program)
    assert (done.returncode, done.stderr) == (0, "")
    assert (program.stat().st_size, program.read_bytes()[-500:]) == (len(before), before[-500:])
    assert dynamic_strings(program, "RUNPATH") == ["$ORIGIN/../lib"]


def test_zero_padding_is_not_a_payload(command, program):
    os.truncate(program, 1 << 16)
    done = command("--set-rpath", LONG_PATH, program)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("after_a_move", [False, True])
@pytest.mark.parametrize(
    "fields",
    [
        {"set_rpath": "/new"},
        {"set_rpath": LONG_PATH},
        {"remove_rpath": True},
        {"shrink_rpath": True},
        {"remove_rpath_entries": [f"{STORE}/lib"]},
    ],
)
def test_the_old_rpath_is_erased(fields, after_a_move, tmp_path, call):
    library = shared_library(tmp_path / "liba.so", ANSWER, f"-Wl,-rpath,$ORIGIN:{STORE}/lib")
    if after_a_move:
        edit(library, add_needed=["libm.so.6"])
    assert STORE.encode() not in edit(library, **fields).read_bytes()
    assert call(library, "answer") == ["42"]


@pytest.mark.parametrize("loader", ["/l", "/longer" * 20])
def test_the_old_interpreter_and_libraries_are_erased(loader, tmp_path):
    needed = shared_library(tmp_path / "libx.so", "", f"-Wl,-soname,{STORE}/libx.so")
    flags = ("-Wl,--no-as-needed", needed, f"-Wl,--dynamic-linker,/{'x' * 70}{STORE}/ld.so")
    program = compile_c(tmp_path / "main", "int main(void) {}", *flags)
    edit(program, interpreter=loader, replace_needed={f"{STORE}/libx.so": "libx.so"})
    assert STORE.encode() not in program.read_bytes()
    assert dynamic_strings(program, "NEEDED")[0] == "libx.so"


def test_an_old_path_that_a_name_shares_is_reported(command, tmp_path, call):
    library = shared_library(tmp_path / "liba.so", ANSWER, "-Wl,-rpath,swer")
    done = command("--check", "--remove-rpath", library)
    assert (done.returncode, done.stderr.count("warning: the old path swer stays")) == (0, 1)
    assert call(library, "answer") == ["42"]


def test_a_filter_name_that_shares_the_old_path_is_kept(tmp_path):
    flags = ("-Wl,-rpath,/opt/libaux.so", "-Wl,--auxiliary,libaux.so")
    library = edit(shared_library(tmp_path / "liba.so", ANSWER, *flags), set_rpath="/a")
    assert dynamic_strings(library, "AUXILIARY") == ["libaux.so"]


def test_old_tables_can_be_left_alone(command, tmp_path):
    library = shared_library(tmp_path / "liba.so", ANSWER, f"-Wl,-rpath,{STORE}")
    assert command("--no-clobber-old-sections", "--set-rpath", LONG_PATH, library).returncode == 0
    assert library.read_bytes().count(STORE.encode()) == 1


def test_a_hard_link_that_keeps_the_old_contents_is_reported(command, library, tmp_path):
    os.link(library, tmp_path / "hard")
    done = command("--set-rpath", "/a", library)
    assert (done.returncode, done.stderr.count("warning: other hard links")) == (0, 1)
