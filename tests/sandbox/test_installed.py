"""The package, installed outside the checkout, has all that it needs."""

import pytest

from gpu_sandbox.spec.locks import find_lock
from tests.support import ROOT, run, shared_library
from tests.support.index import pip_env

pytestmark = pytest.mark.slow


def test_assemble_verify_and_patchelf(tmp_path, toy, installed):
    command, out = installed, tmp_path / "out"
    options = {"cwd": tmp_path, "env": pip_env(no_index=1, find_links=toy.wheels)}
    run(command, "assemble", "--lock", toy.lock, "--components", "nccl", "--out", out, **options)
    assert "out: complete" in run(command, "verify", "--hashes", out, **options).stdout
    assert (out / "licenses/gpu_sandbox/LICENSE").read_text() == (ROOT / "LICENSE").read_text()
    # The shipped lock is there, too.
    said = run(command, "assemble", "--components", "nccl", "--out", out, code=1, **options)
    assert any(
        p.file in said.stderr
        for ps in find_lock("13.0").architectures["x86_64"].values()
        for p in ps
    )

    library = shared_library(tmp_path / "liba.so")
    run(command, "patchelf", "--set-soname", "libb.so", "--output", "libb.so", library, **options)
    assert "[libb.so]" in run("readelf", "-d", tmp_path / "libb.so").stdout
