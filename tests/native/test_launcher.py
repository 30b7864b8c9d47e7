"""bin/gpu-sandbox-run: finding its sandbox, the environment, mistakes, and traces."""

import os
import re
import shutil
import signal
import subprocess

import pytest

from tests.native import kit
from tests.native.kit import Sandbox
from tests.support import compile_c, run

CUDART, HEADER = "libcudart.so.13", "# gpu-sandbox trace 2"


def sandbox(parent, name="sandbox", **options):
    box = Sandbox(parent, name=name).complete().add_launcher(**{"seal": "process", **options})
    box.decoy(CUDART)
    return box


@pytest.fixture
def box(tmp_path):
    return sandbox(tmp_path)


def variables(*command, env=None):
    lines = run(*command, "env", "-0", env=env or {}).stdout.split("\0")[:-1]
    return dict(line.split("=", 1) for line in lines)


def failure(*command, **options):
    result = run(*command, check=False, **options)
    assert result.stdout == ""
    return result.returncode, result.stderr


def add_file(box, path, text="", mode=0o755):
    (box.root / path).parent.mkdir(parents=True, exist_ok=True)
    (box.root / path).write_text(text)
    (box.root / path).chmod(mode)
    return box.root / path


@pytest.mark.parametrize("name", ["a b", "a:b", "x" * 240, os.fsdecode(b"caf\xe9"), "x$LIBRARY"])
def test_it_seals_at_any_path(tmp_path, name):
    box = sandbox(tmp_path, name)
    output = box.launch(f"dlopen={CUDART}", "call=origin", env={"TMPDIR": tmp_path})
    assert (output.lines[1], output.stderr) == ("lib", "")


@pytest.mark.parametrize("name", ["x$LIB", "${ORIGIN}x", "$PLATFORM-x"])
def test_a_path_that_the_dynamic_loader_would_rewrite_is_refused(tmp_path, name):
    box = sandbox(tmp_path, name)
    code, message = failure(box.launcher, "true")
    assert code == 1 and "the dynamic loader replaces $" in message
    [line] = kit.probe(f"loader={kit.loader()}", f"load={box.root}").lines
    assert "the dynamic loader replaces $" in line


def test_through_links_on_path_and_in_a_tree_of_links(box, tmp_path):
    for index, file in enumerate(sorted(box.root.glob("*/*"))):
        (tmp_path / str(index)).mkdir()
        file.symlink_to(shutil.move(file, tmp_path / str(index)))
    (tmp_path / "links").mkdir()
    (tmp_path / "links/launch").symlink_to("../sandbox/bin/gpu-sandbox-run")
    prefix, env = ["launch"], {"PATH": tmp_path / "links", "LD_LIBRARY_PATH": box.host}
    output = kit.probe(f"dlopen={CUDART}", prefix=prefix, env=env)
    assert (output.lines, output.stderr) == ([str(box.lib / CUDART)], "")
    code, message = failure(shutil.copy(box.launcher, tmp_path / "links"), "true")
    assert code == 1 and "is not in a sandbox" in message


def test_only_the_documented_variables_change(box):
    before = {"CUDA_HOME": "/mine", "PYTHONPATH": "a::b", "GLIBC_TUNABLES": "glibc.malloc.check=0"}
    plugin = before | {
        "CUDA_ROOT": str(box.root),
        "GPU_SANDBOX_DIR": str(box.root),
        "GPU_SANDBOX_SEAL": "plugin",
        "PATH": f"{box.root}/bin:/bin:/usr/bin",
        "PYTHONPATH": f"{box.lib}/python/gpu_sandbox/clients/startup:a::b",
        "XLA_FLAGS": f"--xla_gpu_cuda_data_dir={box.root}",
    }
    assert variables(box.launcher, "--seal=plugin", env=before) == plugin
    process = plugin | {
        "GLIBC_TUNABLES": "glibc.malloc.check=0:glibc.rtld.optional_static_tls=4096",
        "GPU_SANDBOX_SEAL": "process",
        "LD_AUDIT": str(box.audit),
    }
    assert variables(box.launcher, box.launcher, env=before) == process


def test_an_inner_sandbox_replaces_the_outer_and_keeps_its_seal(box, tmp_path):
    box.add("libnvshmem_host.so.3")
    inner, rocm = sandbox(tmp_path, "inner", seal="plugin"), Sandbox(tmp_path, "rocm", "rocm")
    values = variables(box.launcher, rocm.add_launcher().launcher, box.launcher, inner.launcher)
    assert "MOSAIC_GPU_NVSHMEM_SO_PATH" not in values
    assert (values["GPU_SANDBOX_SEAL"], values["CUDA_ROOT"]) == ("process", str(inner.root))
    assert values["LD_AUDIT"] == f"{rocm.audit}:{inner.audit}"


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda box: box.audit.unlink(), "cannot be sealed: No such file"),
        (lambda box: (box.audit.chmod(0o644), os.truncate(box.audit, 5000)), "cut off"),
        (lambda box: os.truncate(box.policy, 1000), "cut off"),
        (lambda box: box.policy.write_text("gpu-sandbox-policy\t2\n"), "from a later release"),
        (lambda box: add_file(box, "bin/ptxas", mode=0o644), "ptxas: is not executable"),
    ],
)
def test_a_damaged_sandbox_runs_nothing(box, damage, cause):
    damage(box)
    code, message = failure(box.launcher, "echo", "ran")
    assert code == 1 and cause in message


def test_unknown_keywords_and_fields_are_passed_over(box):
    text = box.policy.read_text().replace("seal\tprocess", "later\tx\n\nseal\tprocess\t\t\t\t\tx")
    box.policy.write_text("\ufeff" + text, encoding="utf-8", newline="\r\n")
    assert box.launch(f"dlopen={CUDART}").lines == [str(box.lib / CUDART)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("#!/bin/sh\r\ntrue\r\n", "CRLF"),
        ("#!/usr/bin/env sh\r\ntrue\r\n", "CRLF"),
        ("#!/absent\n", "interpreter that it names does not exist"),
    ],
)
def test_a_script_that_cannot_start(box, text, cause):
    code, message = failure(box.launcher, add_file(box, "script", text))
    assert code == 126 and cause in message


def test_mistakes(box):
    for words, code, cause in (
        (["absent"], 127, "no such command"),
        ([""], 127, "no such command"),
        (["--"], 2, "name a command"),
        (["--seal", "all", "true"], 2, "plugin or process"),
        (["--trace=", "true"], 2, "must name a file"),
        (["--other", "true"], 2, "usage:"),
    ):
        status, message = failure(box.launcher, *words)
        assert status == code and cause in message
    assert "--trace FILE" in run(box.launcher, "--help").stdout


def test_a_trace_has_libraries_tools_and_data_and_adds_up(box, tmp_path):
    data, trace = add_file(box, "nvvm/libdevice/libdevice.10.bc"), tmp_path / "trace"
    add_file(box, "nvvm/unused"), box.add("libcufft.so.12")
    ptxas = add_file(box, "bin/ptxas", f"#!/bin/sh\ncat {data}\n")
    linked = box.add("libcublas.so.13")
    linked.symlink_to(shutil.move(linked, tmp_path))
    box.launch(f"dlopen={CUDART}", "dlopen=libcublas.so", flags=["--trace", trace])
    trace.write_text(
        "\ufeff" + trace.read_text().replace("\n", " \n\n"), encoding="utf-8", newline="\r\n"
    )
    code, _ = failure(box.launcher, "--trace=trace", "sh", "-c", f"{ptxas}; exit 7", cwd=tmp_path)
    assert code == 7
    assert trace.read_bytes().decode().split("\n") == [
        HEADER,
        "bin/ptxas",
        "nvvm/libdevice/libdevice.10.bc",
        "uncalled lib/libcublas.so.13",
        f"uncalled lib/{CUDART}",
        "",
    ]


def test_runs_that_end_together_all_count(tmp_path):
    boxes, trace = [sandbox(tmp_path, str(index)) for index in range(8)], tmp_path / "trace"
    files = [add_file(box, f"data{box.root.name}") for box in boxes]
    commands = [[b.launcher, "--trace", trace, "cat", f] for b, f in zip(boxes, files, strict=True)]
    assert [process.wait() for process in [*map(subprocess.Popen, commands)]] == [0] * 8
    assert {file.name for file in files} <= set(trace.read_text().split())
    assert list(tmp_path.glob(".*")) == []


def test_a_traced_command_gets_signals_and_its_trace_is_kept(box, tmp_path):
    command = [box.launcher, "--trace", tmp_path / "trace", "cat", add_file(box, "a", "a\n"), "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"a\n"
        process.terminate()
        assert process.wait() == -signal.SIGTERM
    assert "a" in (tmp_path / "trace").read_text().split()


@pytest.mark.parametrize("fault", ["signal=KILL", "signal=HUP", "error=ENOSPC"])
def test_a_trace_is_whole_wherever_its_writing_stops(box, tmp_path, fault):
    (folder := tmp_path / "out").mkdir()
    trace, partial, log = folder / "trace", folder / ".trace.partial", tmp_path / "strace"
    command = box.launcher, "--trace", trace, "cat", add_file(box, "new")
    trace.write_text(old := f"{HEADER}\nold\n")
    strace = "strace", "-o", log, "-P", trace, "-P", partial
    run(*strace, *command)
    new, calls = trace.read_text(), re.findall(r"^(\w+)\(", log.read_text(), re.M)
    assert {"new", "old"} < set(new.split()) and "write" in calls
    for index, call in enumerate(calls):
        trace.write_text(old)
        inject = f"--inject={call}:{fault}:when={calls[: index + 1].count(call)}"
        result = run(*strace, inject, *command, check=False)
        assert trace.read_text() in ((old, new) if result.returncode else (new,)), inject
        run(*command)
        assert (os.listdir(folder), trace.read_text()) == (["trace"], new)


def test_a_trace_keeps_its_link_mode_and_owner(box, tmp_path):
    owner = (123, 456) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    (trace := tmp_path / "trace").touch(0o640)
    os.chown(trace, *owner)
    (tmp_path / "link").symlink_to("trace")
    run(box.launcher, "--trace", tmp_path / "link", "true")
    assert trace.read_text().startswith(HEADER) and (tmp_path / "link").is_symlink()
    assert (trace.stat().st_mode & 0o777, trace.stat().st_uid, trace.stat().st_gid) == (
        0o640,
        *owner,
    )


def test_a_file_that_is_no_trace_is_left_alone(box, tmp_path):
    (script := tmp_path / "train.py").write_text("b\na\n")
    (quoting := tmp_path / "notes.md").write_text(notes := f"b\n{HEADER}\na\n")
    (tmp_path / "link").symlink_to("absent")
    for file, cause in (
        (script, "not a trace"),
        (quoting, "not a trace"),
        (tmp_path, "not a trace"),
        ("/absent/t", "written"),
        (box.root / "t", "inside the sandbox"),
        (tmp_path / "link", "cannot be added to"),
    ):
        code, message = failure(box.launcher, "--trace", file, "echo", "ran")
        assert code == 1 and cause in message
    assert (script.read_text(), quoting.read_text()) == ("b\na\n", notes)


def test_a_trace_to_standard_output_is_refused_and_its_link_is_kept(box, tmp_path):
    (link := tmp_path / "stdout").symlink_to("/proc/self/fd/1")  # As /dev/stdout is.
    command = box.launcher, "--trace", link, "echo", "ran"
    assert failure(*command)[0] == 1
    with open(tmp_path / "log", "w") as log:
        assert subprocess.run(command, stdout=log, stderr=subprocess.DEVNULL).returncode == 1
    assert link.is_symlink() and (tmp_path / "log").read_text() == ""


def test_a_trace_that_misses_a_file_is_marked(box, tmp_path):
    command = "--trace", tmp_path / "trace", "cat", add_file(box, "line\nbreak")
    code, message = failure(box.launcher, *command)
    assert code == 1 and "`trim` will refuse it" in message
    assert "# incomplete" in (tmp_path / "trace").read_text().split("\n")


COUNT_SIGNALS = """
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
static volatile int count;
static void note(int number) { count++; }
int main(int argc, char **argv) {
  signal(atoi(argv[1]), note);
  puts("ready"), fflush(stdout);
  while (!count) usleep(1000);
  for (int i = 0; i < 30; i++) usleep(10000);
  return count;
}"""


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGXCPU", "SIGALRM", "SIGRTMIN"])
def test_a_traced_command_gets_each_signal_once(box, tmp_path, name, send):
    number, program = getattr(signal, name), compile_c(tmp_path / "count", COUNT_SIGNALS)
    command = [box.launcher, "--trace", tmp_path / "trace", program, str(int(number))]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as process:
        assert process.stdout.readline() == b"ready\n"
        send(process.pid, number)
        assert process.wait() == 1


def test_a_trimmed_file_says_so(tmp_path):
    box = sandbox(tmp_path, trimmed=["lib/libcudnn_ops.so.9", "bin/nvcc"])
    code, message = failure(box.launcher, box.root / "bin/nvcc")
    assert code == 127 and "was trimmed" in message
    box.add("libcudnn.so.9"), box.decoy("libcudnn_ops.so.9")
    ask = "nested=libcudnn_ops.so.9.19.0"
    for output in (box.launch("dlopen=libcudnn.so", ask), box.probe("open=libcudnn.so", ask)):
        for text in (output.lines[1], output.stderr):
            assert "was trimmed" in text and "--trace FILE" in text


def test_a_version_that_the_sandbox_never_had_was_not_trimmed(tmp_path):
    said = (
        sandbox(tmp_path, trimmed=["lib64/libcudart.so"]).launch("dlopen=libcudart.so.12").lines[0]
    )
    assert f"has {CUDART}" in said and "was trimmed" not in said
