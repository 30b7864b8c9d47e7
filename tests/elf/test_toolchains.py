"""Every edit at once on what each linker makes for each machine, proved by running it."""

import os

import pytest

from gpu_sandbox import elf
from gpu_sandbox.base.errors import GpuSandboxError
from tests.elf.kit import (
    LONG_PATH,
    Toolchain,
    drop_section_headers,
    dynamic_entry_offset,
    dynamic_strings,
    edit,
    section,
)
from tests.support import run

pytestmark = pytest.mark.slow

TOOLCHAINS = {
    "bfd": Toolchain(),
    "bfd-sysv": Toolchain(("-Wl,--hash-style=sysv",)),
    "bfd-both-relr": Toolchain(("-Wl,--hash-style=both", "-Wl,-z,pack-relative-relocs")),
    "bfd-2m-pages": Toolchain(("-Wl,-z,max-page-size=0x200000", "-Wl,-z,noseparate-code")),
    "gold": Toolchain(("-fuse-ld=gold", "-Wl,--hash-style=both")),
    "lld": Toolchain(("-fuse-ld=lld",)),
    "mold": Toolchain(("-fuse-ld=mold",)),
    "aarch64": Toolchain((), "aarch64-linux-gnu", "aarch64"),
    "i686": Toolchain(("-Wl,--hash-style=both",), "i686-linux-gnu", "i386"),
    "powerpc": Toolchain(("-Wl,--hash-style=both",), "powerpc-linux-gnu", "ppc"),
    "s390x": Toolchain(("-Wl,--hash-style=both",), "s390x-linux-gnu", "s390x"),
}
FILLERS = "".join(f"int filler{i}(void) {{ return {i}; }}" for i in range(20))
LEAF = "int leaf(void) { return 1; }"
EXTRA = "int extra_leaf(void) { return 30; }"
MIDDLE = f"""{FILLERS}
int leaf(void);
int counter = 5;
static __thread int local = 2;
int (*const pointers[])(void) = {{filler3, filler4}};
int old_name(void) {{ return leaf() + pointers[0]() + pointers[1]() + counter + local; }}
"""
MAIN = """#include <stdio.h>
int old_name(void), filler19(void);
extern int counter;
int main(void) { counter += 100; printf("%d %d", old_name(), filler19()); }
"""


def build_and_edit(tools, folder, kind, prepare=lambda path: path, edit=edit):
    """A program that only runs, and prints `144 19`, if every edit took."""
    (folder / "versions").write_text("LEAF_1 { leaf; };")
    leaf = tools.library(folder / "libleaf.so", LEAF, f"-Wl,--version-script={folder}/versions")
    tools.library(folder / "libextra.so", EXTRA)
    middle = tools.library(folder / "libold.so", MIDDLE, leaf)
    program = tools.program(folder / "main", MAIN, kind, middle, f"-Wl,-rpath-link,{folder}")
    prepare(middle)
    prepare(program)
    leaf.unlink()
    renames = {"old_name": "a_new_name", "counter": "tally", "filler3": "third"}
    edit(
        middle,
        soname="libnew.so",
        remove_needed=["libleaf.so"],
        add_needed=["libextra.so"],
        rename_dynamic_symbols={**renames, "leaf": "extra_leaf"},
        set_rpath=LONG_PATH,
        execstack=False,
    )
    middle = middle.rename(folder / "libnew.so")
    loader = folder / "a-loader-with-a-longer-name.so"
    loader.symlink_to(
        (f"/usr/{tools.triple}" if tools.qemu else "") + elf.read(program).interpreter
    )
    edit(
        program,
        replace_needed={"libold.so": "libnew.so"},
        rename_dynamic_symbols=renames,
        add_rpath=[LONG_PATH],
        rpath_tag="rpath",
        interpreter=str(loader),
    )
    assert dynamic_strings(middle, "SONAME") == ["libnew.so"]
    assert dynamic_strings(program, "RPATH") == [LONG_PATH]
    return program, middle


@pytest.mark.parametrize("kind", ["-pie", "-no-pie"])
@pytest.mark.parametrize("name", TOOLCHAINS)
def test_edited_files_run_before_and_after_strip(name, kind, tmp_path):
    tools = TOOLCHAINS[name]
    program, middle = build_and_edit(tools, tmp_path, kind)
    assert tools.run(program) == "144 19"
    edited = {path: path.read_bytes() for path in (program, middle)}
    for command in (tools.tool("strip"), tools.tool("objcopy"), "llvm-strip"):
        for path, data in edited.items():
            path.write_bytes(data)
            run(command, path)
        assert tools.run(program) == "144 19", command


@pytest.mark.parametrize("name", ["bfd", "bfd-sysv", "gold", "lld", "mold", "powerpc"])
def test_files_without_section_headers_run(name, tmp_path):
    program, _ = build_and_edit(TOOLCHAINS[name], tmp_path, "-pie", drop_section_headers)
    assert TOOLCHAINS[name].run(program) == "144 19"


def test_s390x_without_section_headers_runs_though_lief_cannot_say_so(tmp_path):
    def unchecked(path, **fields):
        elf.apply(path, elf.Edits(**fields))

    tools = TOOLCHAINS["s390x"]
    program, _ = build_and_edit(tools, tmp_path, "-pie", drop_section_headers, unchecked)
    assert tools.run(program) == "144 19"
    with pytest.raises(GpuSandboxError, match="LIEF cannot count"):
        elf.check(program, program, elf.Edits())


GO = """package main
import "syscall"
import _ "unsafe"
//go:cgo_import_dynamic _ _ "libc.so.6"
func main() { syscall.Write(1, []byte("go ran")) }
"""


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["exe", "pie"])
def test_go_programs_run(mode, tmp_path, tmp_path_factory):
    # Go's own linker puts the section headers right after the program headers.
    (tmp_path / "main.go").write_text(GO)
    cache = tmp_path_factory.getbasetemp() / "go-cache"
    env = {**os.environ, "GOCACHE": str(cache), "CGO_ENABLED": "0", "GOFLAGS": ""}
    run("go", "build", f"-buildmode={mode}", "-o", "main", "main.go", cwd=tmp_path, env=env)
    program = tmp_path / "main"
    Toolchain().library(tmp_path / "libextra.so", EXTRA)
    build_id = run("go", "tool", "buildid", program, env=env).stdout
    edit(program, add_needed=["libextra.so"], set_rpath=LONG_PATH)
    edit(program, add_needed=["libm.so.6"])
    assert run(program).stdout == "go ran"
    assert run("go", "tool", "buildid", program, env=env).stdout == build_id
    assert f"{tmp_path}/libextra.so" in run("ldd", program).stdout
    run("strip", program)
    assert run(program).stdout == "go ran"


def test_mips_debug_pointer_keeps_its_target(tmp_path):
    def assemble(name, source, *link_flags):
        run(
            "llvm-mc",
            "-triple=mips-linux-gnu",
            "-filetype=obj",
            "-o",
            tmp_path / "a.o",
            input=source,
        )
        run("ld.lld", tmp_path / "a.o", *link_flags, "-o", tmp_path / name)
        return tmp_path / name

    def target(path):
        at = dynamic_entry_offset(path, "DT_MIPS_RLD_MAP_REL")
        table = section(path, ".dynamic")
        value = int.from_bytes(path.read_bytes()[at + 4 : at + 8], "big")
        return (table.sh_addr + at - table.sh_offset + value) % 2**32

    library = assemble("libm.so", ".abicalls\n.globl f\nf: nop", "-shared")
    program = assemble("main", ".abicalls\n.globl __start\n__start: nop", "-pie", library)
    assert target(program) == section(program, ".rld_map").sh_addr
    edit(program, add_needed=["libextra.so"])
    assert target(program) == section(program, ".rld_map").sh_addr
