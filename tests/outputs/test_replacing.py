"""An output that is replaced stays the same kind of thing, and takes nothing of the user's along."""

import errno
import fcntl
import os
import signal
import stat
import threading
from pathlib import Path

import pytest

from gpu_sandbox.assembly.destination import new_sandbox
from gpu_sandbox.base import swap
from gpu_sandbox.base.atomic import new_directory, new_file
from gpu_sandbox.base.claim import scratch_directory
from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.signals import unwind_on_signals
from tests.outputs.faults import contents, in_child
from tests.reports import toy
from tests.support import run


def write_file(path):
    with new_file(path) as stream:
        stream.write(b"new")


def write_folder(path):
    with new_directory(path, swap.entries) as folder:
        (folder / "file").write_text("new")


@pytest.fixture(params=[write_file, write_folder])
def write(request, tmp_path):
    """Replaces an output. `tmp_path / "out"` is one already."""
    request.param(tmp_path / "out")
    return request.param


def test_a_link_stays_a_link(write, tmp_path):
    (tmp_path / "link").symlink_to("out")
    before = (tmp_path / "out").stat().st_ino
    write(tmp_path / "link")
    assert os.readlink(tmp_path / "link") == "out"
    assert (tmp_path / "out").stat().st_ino != before
    assert sorted(os.listdir(tmp_path)) == ["link", "out"]


def test_mode_and_owner_are_kept(write, tmp_path):
    out = tmp_path / "out"
    owner = (123, 456) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    mode = 0o2570 if out.is_dir() else 0o440
    os.chown(out, *owner)
    out.chmod(mode)
    write(out)
    assert (stat.S_IMODE(out.stat().st_mode), out.stat().st_uid) == (mode, owner[0])
    assert {path.stat().st_gid for path in tmp_path.rglob("*")} == {owner[1]}


@pytest.mark.parametrize(
    ("make", "message"),
    [("mkfifo odd", "is not a (regular file|folder)"), ("ln -s odd odd", "loop")],
)
def test_another_kind_of_thing_is_refused(write, tmp_path, make, message):
    run(*make.split(), cwd=tmp_path)
    with pytest.raises(GpuSandboxError, match=f"odd: .*{message}"):
        write(tmp_path / "odd")
    assert sorted(os.listdir(tmp_path)) == ["odd", "out"]


def test_a_file_is_not_replaced_through_an_open_stream(tmp_path):
    reader, writer = os.pipe()
    with open(tmp_path / "log", "ab", 0) as log, open(reader), open(writer, "w"):
        log.write(b"mine")
        (tmp_path / "stdout").symlink_to(f"/proc/self/fd/{log.fileno()}")
        for name in (tmp_path / "stdout", f"/dev/fd/{log.fileno()}", f"/dev/fd/{writer}"):
            with pytest.raises(GpuSandboxError, match="is not a regular file"):
                write_file(Path(name))
    assert (tmp_path / "log").read_text() == "mine"


@pytest.mark.parametrize("name", ["", ".", "..", "../inner"])
def test_the_working_folder_is_refused(tmp_path, monkeypatch, name):
    (tmp_path / "inner").mkdir()
    monkeypatch.chdir(tmp_path / "inner")
    with pytest.raises(GpuSandboxError, match="working folder"):
        write_folder(Path(name))
    assert os.listdir(tmp_path) == ["inner"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("echo mine >lib/libpjrt_cuda.so", "lib/libpjrt_cuda.so, which has been changed"),
        ("cp -p bin/ptxas ..; echo '#!/bin/s' >bin/ptxas; touch -r ../ptxas bin/ptxas", "changed"),
        ("mv bin/ptxas ..; ln -s ../../ptxas bin", "bin/ptxas, which has been changed"),
        ("mkdir notes; touch notes/a", "notes/a, which is not part of the sandbox"),
        ("mkdir empty", "empty, which is not part"),
        ("ln -s . loop", "loop, which is not part"),
        (
            "sed -i '/has_tools/s/true/false/' manifest.json",
            "manifest.json, which has been changed",
        ),
        ("sed -i '1a \"note\": 1,' manifest.json", "manifest.json, which has been changed"),
        ("echo {} >manifest.json", "exists and is not a sandbox"),
    ],
)
def test_a_sandbox_that_the_user_changed_is_refused(tmp_path, change, message):
    sandbox = toy.write(tmp_path / "sandbox")
    run("sh", "-c", change, cwd=sandbox)
    before = contents(tmp_path)
    with pytest.raises(GpuSandboxError, match=message), new_sandbox(sandbox):
        pass
    assert contents(tmp_path) == before


def test_a_sandbox_that_only_lacks_files_is_replaced(tmp_path):
    (toy.write(tmp_path / "sandbox") / "bin/ptxas").unlink()
    with new_sandbox(tmp_path / "sandbox") as folder:
        (folder / "file").write_text("new")
    assert contents(tmp_path) == {"sandbox/file": b"new"}


def test_a_file_changed_at_the_last_moment_is_kept_beside_the_new(tmp_path, monkeypatch, caplog):
    out, exchange = tmp_path / "out", swap._exchange
    write_folder(out)
    monkeypatch.setattr(
        swap, "_exchange", lambda *names: (out / "file").write_text("mine") and exchange(*names)
    )
    write_folder(out)
    assert contents(tmp_path) == {"out/file": b"new", "out/file.kept": b"mine"}
    assert "file.kept: was written while" in caplog.text


def test_two_runs_take_turns(tmp_path, caplog):
    second = threading.Thread(target=write_file, args=[tmp_path / "out"])
    with new_file(tmp_path / "out") as stream:
        second.start()
        while second.is_alive() and "waiting for another run" not in caplog.text:
            second.join(0.01)
        stream.write(b"first")
    second.join()
    assert contents(tmp_path) == {"out": b"new"}


def test_a_file_system_without_locks(write, tmp_path, monkeypatch):
    def no_locks(*_):
        raise OSError(errno.ENOSYS, "not implemented")

    monkeypatch.setattr(fcntl, "flock", no_locks)
    write(tmp_path / "out")
    assert os.listdir(tmp_path) == ["out"]


def test_scratch_of_a_killed_run_is_removed_and_that_of_a_live_run_is_not(tmp_path):
    def killed():
        with scratch_directory(tmp_path) as scratch:
            (scratch / "download").write_text("killed")
            os.kill(os.getpid(), signal.SIGKILL)

    with scratch_directory(tmp_path) as live:
        assert in_child(killed).code == -signal.SIGKILL
        assert b"killed" in contents(tmp_path).values()
        with scratch_directory(tmp_path):
            assert live.exists() and b"killed" not in contents(tmp_path).values()
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize(("before", "code"), [(signal.SIG_DFL, 129), (signal.SIG_IGN, 0)])
def test_a_hang_up_stops_the_run_unless_nohup_is_used(tmp_path, before, code):
    def hung_up():
        signal.signal(signal.SIGHUP, before)
        unwind_on_signals()
        with new_file(tmp_path / "out"):
            os.kill(os.getpid(), signal.SIGHUP)

    assert in_child(hung_up).code == code
    assert os.listdir(tmp_path) == ([] if code else ["out"])
