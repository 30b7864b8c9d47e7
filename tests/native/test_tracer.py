"""What `--trace` records: a job's own files, and which of its libraries were used."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.native import kit
from tests.native.kit import Sandbox
from tests.native.test_native_build import newest_glibc
from tests.support import compile_c, run, shared_library

pytestmark = pytest.mark.slow

FFT, RAND = "lib/libcufft.so.12", "lib/libcurand.so.10"
LIBRARY = """
int table[4] = {1, 2, 3, 4};
__thread int each_thread = 5;
double sum(long a, long b, long c, long d, long e, long f, long g, long h, long i, double x, double y) {
  return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + x / y;
}
int answer(void) { return 42; }
__attribute__((weak)) int weak_answer(void) { return 42; }
int _ZNSt6vectorIlSaIlEE5clearEv(void) { return 42; }
static volatile int started;
__attribute__((constructor)) static void start(void) { started = answer() + table[0]; }
"""
PROGRAM = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
extern int table[4];
extern __thread int each_thread;
int answer(void), weak_answer(void) __attribute__((weak)), _ZNSt6vectorIlSaIlEE5clearEv(void);
double sum(long, long, long, long, long, long, long, long, long, double, double);
int (*volatile pointer)(void);
void *work(void *unused) { return (void *)(long)answer(); }
int main(int argc, char **argv) { Dl_info info; pthread_t thread; void *out; int status; %s }
"""
SUM = "return sum(1, 2, 3, 4, 5, 6, 7, 8, 9, 1, 4) != 285.25;"
USES = {
    "a call": "return answer() != 42;",
    "arguments of every kind": SUM,
    "a weak function": "return weak_answer() != 42;",
    "a pointer": "pointer = answer; return pointer() != 42;",
    "dlsym": 'pointer = dlsym(RTLD_DEFAULT, "answer"); return pointer() != 42;',
    "a thread": "pthread_create(&thread, 0, work, 0); pthread_join(thread, &out); return (long)out != 42;",
    "a child that is killed": "if (!fork()) answer(), raise(SIGKILL); wait(&status); return 0;",
    "a variable": "return table[2] != 3;",
    "a thread's variable": "return each_thread != 5;",
    "a variable by dlsym": 'return ((int *)dlsym(RTLD_DEFAULT, "table"))[2] != 3;',
}
NO_USES = {
    "a call that is not reached": "return argc > 9 && answer();",
    "dlsym alone": 'return !dlsym(RTLD_DEFAULT, "answer");',
    "a weak function's address": "return !weak_answer;",
    "dladdr": 'return !dladdr(dlsym(RTLD_DEFAULT, "answer"), &info) || !strstr(info.dli_fname, "libcufft");',
    "a function of C++'s": "return _ZNSt6vectorIlSaIlEE5clearEv() != 42;",
}
BINDINGS = (["-Wl,-z,lazy"], ["-Wl,-z,now"], ["-fPIC", "-fno-plt"], ["-no-pie", "-fno-pic"])


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    box = Sandbox(tmp_path_factory.mktemp("traced")).complete().add_launcher()
    shared_library(box.root / FFT, LIBRARY)
    shared_library(box.root / RAND, LIBRARY, "-Wl,--hash-style=sysv,-z,noseparate-code")
    return box


def program(box, folder, body, *flags, library=FFT, cc="gcc"):
    linking = "-Wl,--no-as-needed", box.root / library, f"-Wl,-rpath,{box.lib}", "-ldl", "-pthread"
    return compile_c(folder / "program", PROGRAM % body, *linking, *flags, cc=cc)


def trace(box, folder, *command, flags=(), says="", **options):
    (folder / "trace").unlink(missing_ok=True)
    said = run(box.launcher, *flags, "--trace", folder / "trace", "--", *command, **options).stderr
    assert says in said and bool(says) == bool(said)
    lines = (folder / "trace").read_text().splitlines()[1:]
    return {
        line for line in lines if not re.search("gpu.sandbox|libzmlx", line)
    }  # Ours always stay.


@pytest.mark.parametrize("case", [*USES, *NO_USES])
def test_a_library_is_used_or_only_loaded(box, tmp_path, case):
    for flags in BINDINGS:
        built = program(box, tmp_path, (USES | NO_USES)[case], *flags)
        assert trace(box, tmp_path, built) == {FFT if case in USES else f"uncalled {FFT}"}, flags


def test_the_plugin_seal_and_old_layouts_are_traced_too(box, tmp_path):
    for body, line in ((SUM, RAND), ("return 0;", f"uncalled {RAND}")):
        built = program(box, tmp_path, body, library=RAND)
        assert trace(box, tmp_path, built, flags=["--seal=plugin"]) == {line}


def test_reading_by_the_shim_is_no_use(box, tmp_path):
    steps = kit.probe_program(), f"shim={box.shim}", "open=libcufft.so.12"
    assert f"uncalled {FFT}" in trace(box, tmp_path, box.launcher, *steps)


def test_a_call_in_any_run_counts(box, tmp_path):
    (tmp_path / "trace").write_text(f"# gpu-sandbox trace 1\n{RAND}\n")
    for body, library in (("", RAND), ("", FFT), (SUM, FFT), ("", FFT)):
        built = program(box, tmp_path, body, library=library)
        run(box.launcher, "--trace", tmp_path / "trace", built)
    assert (tmp_path / "trace").read_text() == f"# gpu-sandbox trace 2\n{FFT}\n{RAND}\n"


def test_another_job_adds_nothing(box, tmp_path):
    command = box.launcher, "--trace", tmp_path / "mine", "sh", "-c", "echo; read line"
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        job.stdout.readline()
        built = program(box, tmp_path, SUM)
        run(box.launcher, built), run("cat", box.root / RAND)
        assert trace(box, tmp_path, built) == {FFT}
    assert (tmp_path / "mine").read_text() == "# gpu-sandbox trace 2\n"


def test_children_are_traced_however_they_are_started(box, tmp_path):
    built = program(box, tmp_path, SUM)
    for command in (
        ["sh", "-c", f"{built}; true"],
        ["env", "-i", built],
        ["env", "-u", "LD_AUDIT", built],
        ["env", "-i", box.launcher, "--seal=plugin", built],
        [sys.executable, "-S", "-c", f"import subprocess; subprocess.run('{built}', env={{}})"],
        [
            sys.executable,
            "-S",
            "-c",
            f"import os; os.posix_spawn('{built}', ['x'], {{}}); os.wait()",
        ],
        [sys.executable, "-S", "-c", f"import os; os.environ.clear(); os.system('{built}')"],
    ):
        assert trace(box, tmp_path, *command) == {FFT}, command


def test_a_file_counts_however_it_is_named_or_looked_for(box, tmp_path):
    data = "nvvm/libdevice/libdevice.10.bc"
    (tmp_path / "link").symlink_to(box.root / data)
    for script in ("cat {}", "test -f {}", "test -r {}", "sha256sum {}", "grep -r fake {}"):
        for path in (tmp_path / "link", data):
            assert trace(box, tmp_path, "sh", "-c", script.format(path), cwd=box.root) == {data}
    assert trace(box, tmp_path, "test", "-f", box.root / FFT) == {f"uncalled {FFT}"}
    assert trace(box, tmp_path, "cksum", box.root / FFT) == {FFT}


def test_what_cannot_be_traced_is_named(box, tmp_path):
    static = compile_c(tmp_path / "static", "int main(void) {}", "-static")
    trace(box, tmp_path, "env", static, says=f"{static} is statically linked, so the trace lacks")
    trace(box, tmp_path, "env", "GPU_SANDBOX_TRACING=/absent", "true", says="true is not traced")
    inner = box.launcher, "--trace", tmp_path / "inner", "true"
    trace(box, tmp_path, *inner, says="is being traced already", code=1)


def test_the_table_is_temporary(box, tmp_path):
    (folder := tmp_path / "tmp").mkdir()
    trace(box, tmp_path, "true", env={"TMPDIR": str(folder)})
    assert os.listdir(folder) == []
    trace(
        box, tmp_path, "true", env={"TMPDIR": "/absent"}, says="writable folder in TMPDIR", code=1
    )


def test_on_glibc_2_17(tmp_path):
    box = Sandbox(tmp_path).add_launcher()
    box.add("libcufft.so.12", "-nostdlib", "-Ddlmopen(a,b,c)=0", "-Ddlopen(a,b)=0", "-D_DLFCN_H")
    old = [next(kit.OLD_GLIBC.glob("lib64/ld-linux*")), "--library-path", kit.OLD_GLIBC / "lib64"]
    command = *old, kit.probe_program(), "dlopen=libcufft.so"
    assert trace(box, tmp_path, *command) == {f"uncalled {FFT}"}
    assert trace(box, tmp_path, *command, "nested=any") == {FFT}
    assert newest_glibc(box.root / box.runtime.own_paths["tracer"]) <= (2, 17)


def test_on_aarch64(tmp_path):
    cc, box = "aarch64-linux-gnu-gcc", Sandbox(tmp_path).complete().add_launcher()
    shared_library(box.root / FFT, LIBRARY, cc=cc)
    tracer = kit.own_file("tracer", "cuda", cc=cc)
    # The emulator must not be traced itself, and only a program that glibc does not start can drop that.
    source = '#include <stdlib.h>\n#include <unistd.h>\nint main(int c, char **v) { unsetenv("LD_AUDIT"); execv(v[1], v + 1); }'
    drop = compile_c(tmp_path / "drop", source, "-static")
    emulator = (
        shutil.which("qemu-aarch64"),
        "-L",
        "/usr/aarch64-linux-gnu",
        "-E",
        f"LD_AUDIT={tracer}",
    )
    for case in ("arguments of every kind", "a variable", "a thread's variable", "dlsym", "dladdr"):
        built = program(box, tmp_path, (USES | NO_USES)[case], cc=cc)
        lines = trace(box, tmp_path, drop, *emulator, built, says="statically linked")
        assert lines == {FFT if case in USES else f"uncalled {FFT}"}, case
