"""Stripping cuts only what the loader never maps."""

import sys

import pytest
from elftools.elf.elffile import ELFFile

from gpu_sandbox import elf
from gpu_sandbox.elf.strip import strip
from tests.support import compile_c, run, shared_library

# Long private names make a symbol table of several pages.
SOURCE = "int answer(void) { return 42; }\n" + "".join(
    f"static int __attribute__((used)) v{number}_{'x' * 999};\n" for number in range(200)
)


def stripped(path):
    return strip(path, path.with_name("stripped")) and path.with_name("stripped")


def loaded_sections(path):
    with open(path, "rb") as stream:
        file = ELFFile(stream)
        for segment in file.iter_segments("PT_LOAD"):
            assert (segment["p_vaddr"] - segment["p_offset"]) % segment["p_align"] == 0
        return {s.name: (s["sh_addr"], s.data()) for s in file.iter_sections() if s["sh_flags"] & 2}


@pytest.mark.parametrize("flags", ["-fuse-ld=bfd -g", "-fuse-ld=gold -Wl,-q", "-fuse-ld=lld -g"])
@pytest.mark.parametrize("edited", [False, True])
def test_a_stripped_library_is_smaller_and_works(tmp_path, flags, edited):
    library = shared_library(tmp_path / "libx.so", SOURCE, *flags.split())
    if edited:  # Which appends a segment after the symbol table.
        elf.apply(library, elf.Edits(set_rpath="/long" * 99))
    result = stripped(library)
    assert result.stat().st_size < library.stat().st_size - 190_000
    assert loaded_sections(result) == loaded_sections(library)
    listing = run("readelf", "--wide", "--all", result)
    assert (listing.stderr, ".symtab" in listing.stdout) == ("", False)
    call = "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).answer())"
    assert run(sys.executable, "-S", "-c", call, result).stdout == "42\n"
    assert not stripped(result.rename(library))


def test_a_program_is_left_alone(tmp_path):
    assert not stripped(compile_c(tmp_path / "program", SOURCE + "int main(void) {}", "-pie"))
