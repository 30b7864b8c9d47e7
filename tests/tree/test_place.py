import errno
import json
import os
import resource
import stat
import sys

import pytest

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.tree.place import place_all, place_file
from tests.support import ROOT, run
from tests.tree.requests import request


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "source"
    path.write_bytes(b"bytes")
    path.chmod(0o555)
    return path


@pytest.mark.parametrize("mode", [0o644, 0o444, 0o755, 0o4555])
@pytest.mark.parametrize("size", [0, 10, 300_000])
def test_a_source_with_another_mode_is_copied_and_unharmed(tmp_path, mode, size):
    source, target, content = tmp_path / "source", tmp_path / "target", os.urandom(size)
    source.write_bytes(content)
    source.chmod(mode)
    assert not place_file(source, target)
    assert (stat.S_IMODE(source.stat().st_mode), source.stat().st_nlink) == (mode, 1)
    assert (stat.S_IMODE(target.stat().st_mode), target.read_bytes()) == (0o555, content)


def test_the_file_behind_a_symlink_is_linked(source, tmp_path):
    (tmp_path / "alias").symlink_to(source)
    assert place_file(tmp_path / "alias", tmp_path / "target")
    assert (tmp_path / "target").lstat().st_ino == source.stat().st_ino


def test_a_symlink_does_not_get_a_file_linked_from_outside_the_folder(source, tmp_path):
    (made := tmp_path / "made").mkdir()
    (made / "alias").symlink_to(source)
    place_file(source, made / "file", link=False)
    sources = {name: f"{made}/{name}" for name in ("alias", "file")}
    placed = place_all(sources, f"{tmp_path}/out", link_under=f"{made}/", preserve_mtime=False)
    assert dict(placed) == {"alias": False, "file": True}
    assert source.stat().st_nlink == 1


def test_linking_can_be_turned_off(source, tmp_path):
    assert not place_file(source, tmp_path / "target", link=False)
    assert source.stat().st_nlink == 1


def test_another_users_file_is_copied(source, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: source.stat().st_uid + 1)
    assert not place_file(source, tmp_path / "target")


def test_a_refused_link_becomes_a_copy(source, tmp_path, monkeypatch):
    def across_mounts(*_):
        raise OSError(errno.EXDEV, "Invalid cross-device link")

    monkeypatch.setattr(os, "link", across_mounts)
    assert not place_file(source, tmp_path / "target")
    assert (tmp_path / "target").read_bytes() == b"bytes"


def test_an_existing_target_is_kept(source, tmp_path):
    (tmp_path / "target").write_text("mine")
    with pytest.raises(GpuSandboxError, match="target: file exists"):
        place_file(source, tmp_path / "target")
    assert (tmp_path / "target").read_text() == "mine"


@pytest.mark.parametrize("preserve", [True, False])
def test_preserve_mtime(source, tmp_path, preserve):
    os.utime(source, ns=(0, 123))
    place_file(source, tmp_path / "target", link=False, preserve_mtime=preserve)
    assert ((tmp_path / "target").stat().st_mtime_ns == 123) is preserve


def test_a_pipe_is_refused_and_not_read(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(GpuSandboxError, match="not a regular file"):
        place_file(tmp_path / "pipe", tmp_path / "target")


@pytest.mark.parametrize("size", [5000, 500_000])
def test_a_failed_write_leaves_no_short_file(tmp_path, size):
    (tmp_path / "big").write_bytes(os.urandom(size))
    (tmp_path / "request").write_text(json.dumps(request([["big", "f"]], "out")))
    result = run(
        *(sys.executable, ROOT / "tools/launch.py", "", "copy_to_directory", "request"),
        cwd=tmp_path,
        code=1,
        env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
    )
    assert "out/f: file too large" in result.stderr
    assert os.listdir(tmp_path / "out") == []
