"""Stand-ins, under the real dynamic loader of both processors."""

import lief
import pytest

from gpu_sandbox import elf
from gpu_sandbox.elf import stand_in
from tests.support import compile_c, run, shared_library

pytestmark = pytest.mark.slow

MANY = "".join(f"int many{number}(void) {{ return 0; }}\n" for number in range(300))
LIBRARY = """
int table[4] = {1, 2, 3, 4};
__attribute__((weak)) int copy_in_every_library;
int plain(void) { return 0; }
int left_out(void) { return 0; }
__attribute__((weak)) int weak(void) { return 0; }
int old(void) { return 0; }
int new(void) { return 0; }
__asm__(".symver old, both@ONE\\n.symver new, both@@TWO");
"""
VERSIONS = "ONE { global: plain; both; table; }; TWO { global: weak; both; } ONE;"
PROGRAM = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
extern int table[4];
int plain(void), both(void), first(void), weak(void) __attribute__((weak));
__asm__(".symver first, both@ONE");
void *work(void *unused) { return (void *)(long)plain(); }
int main(int argc, char **argv) { pthread_t thread; int status; char name[9]; %s; puts("returned"); }
"""
STOPS = {
    "plain()": "plain",
    "if (weak) weak()": "weak",
    "both()": "both",
    "first()": "both",
    '((int (*)(void))dlsym(RTLD_DEFAULT, "many299"))()': "many299",
    '((int (*)(void))dlvsym(RTLD_DEFAULT, "both", "ONE"))()': "both",
    "pthread_create(&thread, 0, work, 0), pause()": "plain",
    "if (!fork()) plain(); wait(&status); return WEXITSTATUS(status)": "plain",
    'printf("%d", table[1])': "variable table",
    'dlsym(RTLD_DEFAULT, "table")': "variable table",
}
GOES_ON = """
if (argc > 9) plain(), both(), first(), weak();
for (int i = 0; i < 300; i++) if (sprintf(name, "many%d", i), !dlsym(RTLD_DEFAULT, name)) return 1;
if (dlsym(RTLD_DEFAULT, "left_out") || dlsym(RTLD_DEFAULT, "copy_in_every_library")) return 2;
if (!dlsym(RTLD_DEFAULT, "answer")) return 3
"""
MACHINES = {
    "x86_64": ("gcc", []),
    "aarch64": ("aarch64-linux-gnu-gcc", ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]),
}


def message(name, is_variable):
    return None if name == "left_out" else "variable " * is_variable + name + "\n"


@pytest.fixture(scope="module", params=MACHINES)
def start(request, tmp_path_factory):
    """Links a program to the real library, and runs it with the stand-in."""
    (cc, emulator), folder = MACHINES[request.param], tmp_path_factory.mktemp("stand_in")
    (folder / "versions").write_text(VERSIONS)
    below = shared_library(folder / "libbelow.so", cc=cc)
    flags = below, f"-Wl,--version-script,{folder}/versions"
    real = shared_library(folder / "real/libx.so.1", LIBRARY + MANY, *flags, cc=cc)
    (folder / real.name).write_bytes(stand_in.build(real, message))

    def start(body, *flags, library=real, **options):
        linking = "-Wl,--no-as-needed", library, f"-Wl,-rpath,{folder}", "-ldl", "-pthread"
        program = compile_c(folder / "program", PROGRAM % body, *linking, *flags, cc=cc)
        return run(*emulator, program, timeout=60, **options)

    start.real, start.stand_in = real, folder / real.name
    return start


@pytest.mark.parametrize("body", STOPS)
def test_each_use_stops_the_process_with_its_message(start, body):
    result = start(body, code=127)
    assert (result.stdout, result.stderr) == ("", STOPS[body] + "\n")


def test_binding_and_looking_up_functions_go_on(start):
    for library in (start.real, start.stand_in):
        assert start(GOES_ON, "-Wl,-z,now", library=library).stdout == "returned\n"


def test_other_readers_see_the_same_exports(start):
    def exports(path):
        skipped = "left_out", "copy_in_every_library", "ONE", "TWO"
        return {each for each in elf.symbols(path) if each.defined and each.name not in skipped}

    assert exports(start.stand_in) == exports(start.real)
    assert elf.read(start.stand_in).version_definitions == ("ONE", "TWO")
    assert not run("readelf", "--all", "--wide", start.stand_in).stderr
    assert lief.ELF.parse(str(start.stand_in)).gnu_hash.check("many7")


def test_a_library_with_no_exports(tmp_path):
    empty = shared_library(tmp_path / "real/libx.so", "")
    (tmp_path / "libx.so").write_bytes(stand_in.build(empty, message))
    assert run("true", env={"LD_PRELOAD": str(tmp_path / "libx.so"), "PATH": "/bin"}).stderr == ""
