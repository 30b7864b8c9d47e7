import os
import shutil

import pytest

from tests.support import cli


@pytest.fixture(scope="session")
def full_sandbox(toy, tmp_path_factory):
    """A sandbox of the whole fake CUDA. Tests must not change it."""
    folder = tmp_path_factory.mktemp("full")
    words = "--lock", toy.lock, "--from", toy.wheels, "--components", "libcusparse,nccl"
    env = {**os.environ, "GPU_SANDBOX_STORE": str(folder / "store")}
    cli("assemble", *words, "--out", folder / "sandbox", env=env)
    return folder / "sandbox"


@pytest.fixture
def store(full_sandbox, tmp_path, monkeypatch):
    """The test's own store, which holds all that `full_sandbox` was made of."""
    monkeypatch.setenv("GPU_SANDBOX_STORE", str(tmp_path / "store"))
    return shutil.copytree(full_sandbox.with_name("store"), tmp_path / "store")
