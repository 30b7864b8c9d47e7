"""What the editor's tests share: checked edits, toolchains, and ways to rework a built file."""

import os
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from elftools.elf.elffile import ELFFile

from gpu_sandbox import elf
from tests.support import compile_c, run, shared_library

PATCHELF = Path(sys.executable).with_name("patchelf")
if not PATCHELF.exists():
    PATCHELF = "patchelf"

# Longer than any spare room, so that the string table has to move.
LONG_PATH = "$ORIGIN:/" + "long/" * 60

# Prints what each named function of a library returns, or "none". It also walks the program
# headers that the loader reports, as unwinders do.
CALLER = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
static int lacks_dynamic(struct dl_phdr_info *info, size_t size, void *unused) {
  for (int i = 0; i < info->dlpi_phnum; i++)
    if (info->dlpi_phdr[i].p_type == PT_DYNAMIC) return 0;
  return puts("program headers lost");
}
int main(int argc, char **argv) {
  void *library = dlopen(argv[1], RTLD_NOW);
  if (!library) return puts(dlerror()), 0;
  dl_iterate_phdr(lacks_dynamic, NULL);
  for (int i = 2; i < argc; i++) {
    int (*function)(void) = dlsym(library, argv[i]);
    function ? printf("%d\n", function()) : puts("none");
  }
}
"""


@dataclass(frozen=True)
class Toolchain:
    """A compiler with its linker flags, and the emulator that runs what it builds."""

    flags: tuple[str, ...] = ()
    triple: str = ""
    qemu: str = ""

    def tool(self, name):
        return f"{self.triple}-{name}" if self.triple else name

    def library(self, path, source, *flags):
        return shared_library(path, source, *self.flags, *flags, cc=self.tool("gcc"))

    def program(self, path, source, *flags):
        return compile_c(path, source, *self.flags, *flags, cc=self.tool("gcc"))

    def run(self, *command):
        emulator = (f"qemu-{self.qemu}", "-L", f"/usr/{self.triple}") if self.qemu else ()
        return run(*emulator, *command).stdout


def readelf(path, *flags):
    """readelf's report, which must come with no complaint."""
    result = run("readelf", "--wide", *flags, path)
    assert not result.stderr
    return result.stdout


def dynamic_strings(path, tag):
    """The strings of one dynamic tag, by readelf."""
    return re.findall(rf"\({tag}\) .*?\[(.*)\]", readelf(path, "--dynamic"))


def edit(path, **fields):
    """Edit in place, and have LIEF and readelf look at the result."""
    edits, edited = elf.Edits(**fields), path.with_name(path.name + ".edited")
    elf.apply(path, edits, edited)
    elf.check(path, edited, edits)
    flags = ("--headers", "--dynamic", "--version-info", "--notes", "--dyn-syms")
    complaints = run("readelf", *flags, edited).stderr
    assert not complaints or complaints == run("readelf", *flags, path).stderr
    os.replace(edited, path)
    return path


def copy(path, folder):
    return Path(shutil.copy(path, folder))


def file_header(path):
    with open(path, "rb") as stream:
        return ELFFile(stream).header


def segments(path, kind):
    with open(path, "rb") as stream:
        return [each.header for each in ELFFile(stream).iter_segments() if each["p_type"] == kind]


def section(path, name):
    with open(path, "rb") as stream:
        return ELFFile(stream).get_section_by_name(name).header


def poke(path, offset, data):
    with open(path, "r+b") as stream:
        stream.seek(offset)
        stream.write(data)


def rewrite_file_header(path, **fields):
    with open(path, "rb") as stream:
        file = ELFFile(stream)
    file.header.update(fields)
    poke(path, 0, file.structs.Elf_Ehdr.build(file.header))


def rewrite_segments(path, change):
    """Replace the program headers by `change` of their list, which may be shorter."""
    with open(path, "rb") as stream:
        file = ELFFile(stream)
        headers = change([each.header for each in file.iter_segments()])
    poke(path, file["e_phoff"], b"".join(map(file.structs.Elf_Phdr.build, headers)))
    rewrite_file_header(path, e_phnum=len(headers))


def drop_section_headers(path):
    """Do as sstrip does."""
    end = max(each.p_offset + each.p_filesz for each in segments(path, "PT_LOAD"))
    rewrite_file_header(path, e_shoff=0, e_shnum=0, e_shstrndx=0)
    os.truncate(path, end)
    return path


def dynamic_entry_offset(path, tag):
    """Where the entry with this pyelftools tag name is in the file."""
    with open(path, "rb") as stream:
        table = ELFFile(stream).get_section_by_name(".dynamic")
        tags = [each["d_tag"] for each in table.iter_tags()]
        return table["sh_offset"] + tags.index(tag) * table["sh_entsize"]


def placed_first(folder, name):
    """Flags that link with the section `name` right after the program headers."""
    script = folder / "first.ld"
    script.write_text(
        f"""SECTIONS {{
          . = SIZEOF_HEADERS;
          {name} : {{ KEEP(*({name})) }}
          .text : {{ *(.text .text.*) }}
          .rodata : {{ *(.rodata .rodata.*) }}
          .rela.dyn : {{ *(.rela.data* .rela.got .rela.bss .rela.init_array .rela.fini_array) }}
          .rela.plt : {{ *(.rela.plt) }}
          . = ALIGN(0x1000) + 0x10;
          .dynamic : {{ *(.dynamic) }}
          .data : {{ *(.data .data.*) }}
          .bss : {{ *(.bss) }}
        }}"""
    )
    return [f"-Wl,-T,{script}", "-Wl,--build-id=none"]
