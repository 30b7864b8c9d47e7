"""An edit in place is all or nothing, and keeps what surrounds the file."""

import errno
import os
import resource
import signal
import stat
import sys

import pytest

from gpu_sandbox import elf
from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.elf import writer
from tests.elf.kit import LONG_PATH
from tests.support import ROOT, cli, run

EDITS = elf.Edits(set_rpath=LONG_PATH)


@pytest.mark.parametrize("mode", [0o444, 0o600, 0o755, 0o4711])
def test_the_mode_is_kept(mode, library):
    library.chmod(mode)
    elf.apply(library, EDITS)
    assert (stat.S_IMODE(library.stat().st_mode), elf.read(library).runpath) == (mode, LONG_PATH)


def test_a_copy_is_writable_and_not_set_user_id(library, tmp_path):
    library.chmod(0o4550)
    before = library.read_bytes()
    elf.apply(library, EDITS, tmp_path / "out")
    assert stat.S_IMODE((tmp_path / "out").stat().st_mode) == 0o750
    assert library.read_bytes() == before


def test_an_output_that_exists_keeps_its_link_mode_and_owner(command, library, tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch()
    real.chmod(0o640)
    owner = 12345 if os.geteuid() == 0 else os.geteuid()
    os.chown(real, owner, -1)
    link.symlink_to("real")
    assert command("--set-rpath", "/a", "--out", link, library).returncode == 0
    assert (os.readlink(link), elf.read(real).runpath) == ("real", "/a")
    assert command("--set-rpath", LONG_PATH, link).returncode == 0
    assert (stat.S_IMODE(real.stat().st_mode), real.stat().st_uid) == (0o640, owner)


def test_a_file_that_is_replaced_during_the_edit_is_not_overwritten(library, tmp_path, monkeypatch):
    def write_and_interfere(*arguments):
        write(*arguments)
        (tmp_path / "rebuilt").write_text("rebuilt")
        os.replace(tmp_path / "rebuilt", library)

    write = writer.write
    monkeypatch.setattr(writer, "write", write_and_interfere)
    with pytest.raises(GpuSandboxError, match="changed by another program"):
        elf.apply(library, EDITS)
    assert library.read_text() == "rebuilt"


def test_a_symlink_is_followed_and_a_hard_link_is_left_alone(library, tmp_path):
    (tmp_path / "soft").symlink_to(library.name)
    os.link(library, tmp_path / "hard")
    elf.apply(tmp_path / "soft", EDITS)
    assert os.readlink(tmp_path / "soft") == library.name
    assert (elf.read(library).runpath, elf.read(tmp_path / "hard").runpath) == (LONG_PATH, None)


def test_a_file_that_needs_no_change_is_not_replaced(library):
    before = library.stat()
    elf.apply(library, elf.Edits(soname=library.name))
    assert (library.stat().st_ino, library.stat().st_mtime_ns) == (
        before.st_ino,
        before.st_mtime_ns,
    )


def test_an_output_that_is_not_a_file_is_not_replaced(library, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(GpuSandboxError, match="not a regular file"):
        elf.apply(library, EDITS, tmp_path / "pipe")
    assert (tmp_path / "pipe").is_fifo()


def test_a_full_disk(library, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = library.read_bytes()
    monkeypatch.setattr(os, "pwrite", full)
    with pytest.raises(GpuSandboxError, match=r"libplain\.so: no space left.*Free some"):
        elf.apply(library, EDITS)
    assert (library.read_bytes(), list(tmp_path.iterdir())) == (before, [library])


def test_the_kernel_stops_the_write_part_way(library, tmp_path):
    before = library.read_bytes()
    size = len(before) + 100
    result = cli(
        *("patchelf", "--set-rpath", LONG_PATH, library),
        code=1,
        env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)),
    )
    assert "file too large" in result.stderr
    assert (library.read_bytes(), list(tmp_path.iterdir())) == (before, [library])


# Signals itself after the first write of the edit.
INTERRUPTED = """import os, sys
from gpu_sandbox.cli.main import main
pwrite = os.pwrite
os.pwrite = lambda *arguments: [pwrite(*arguments), os.kill(os.getpid(), int(sys.argv[1]))][0]
sys.exit(main(sys.argv[2:]))
"""


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_kill_leaves_the_original_whole(number, library, tmp_path):
    before, env = library.read_bytes(), {**os.environ, "PYTHONPATH": str(ROOT / "tools")}
    arguments = (int(number), "patchelf", "--set-rpath", LONG_PATH, library)
    result = run(sys.executable, "-c", INTERRUPTED, *arguments, check=False, env=env)
    assert result.returncode in (-number, 128 + number)
    assert library.read_bytes() == before
    if number == signal.SIGKILL:  # The next run removes what this one could not.
        elf.apply(library, EDITS)
    assert list(tmp_path.iterdir()) == [library]
