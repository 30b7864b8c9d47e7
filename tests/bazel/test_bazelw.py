"""How bazelw finds Bazel, with fake programs on a PATH of their own."""

import shutil

import pytest

from tests.support import ROOT, run

BASICS = ["bash", "chmod", "dirname", "flock", "grep", "head", "mkdir", "readlink", "rm"]
# A fake micromamba, whose Bazel prints its arguments one to a line.
INSTALLER = """while [ "$1" != --prefix ]; do shift; done
mkdir -p "$2/bin"; echo 'printf "%s\\n" installed "$@"' > "$2/bin/bazel-real"
chmod +x "$2/bin/bazel-real"; echo installing"""


@pytest.fixture
def bazelw(tmp_path):
    for name in BASICS:
        (tmp_path / name).symlink_to(shutil.which(name))

    def bazelw(**programs):
        for name, script in programs.items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / name).chmod(0o755)
        env = {"PATH": str(tmp_path), "HOME": str(tmp_path / "my home")}
        return run(ROOT / "bazelw", "build", "a b", env=env, cwd=tmp_path, check=False)

    return bazelw


def test_bazelisk_is_told_the_version_and_runs_in_the_callers_folder(bazelw, tmp_path):
    assert bazelw(bazelisk='echo "$USE_BAZEL_VERSION $PWD $2"').stdout == f"7.7.1 {tmp_path} a b\n"


def test_only_a_matching_bazel_is_used(bazelw):
    assert bazelw(bazel='echo "bazel 7.7.1"').stdout == "bazel 7.7.1\n"
    other = bazelw(bazel='echo "bazel 7.7.10"')
    assert other.returncode == 1 and "Put bazelisk, or that bazel, on PATH" in other.stderr


def test_it_installs_once_and_keeps_arguments_whole(bazelw):
    assert "cannot get Bazel 7.7.1" in bazelw(micromamba="exit 1").stderr
    first, second = bazelw(micromamba=INSTALLER), bazelw()
    assert "installing" in first.stderr and second.stderr == ""
    assert second.stdout.splitlines()[2:] == ["build", "a b"]
