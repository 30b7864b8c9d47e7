import shutil

import pytest

from tests.support import cli
from tests.support.index import pip_env


@pytest.fixture(scope="session")
def assemble(toy):
    """Runs `assemble` on the fake CUDA, with its wheels in pip's find-links."""

    def assemble(out, *arguments, components="libcusparse,nccl", env=None, **options):
        env = env or pip_env(no_index=1, find_links=toy.wheels)
        words = ["--lock", toy.lock, "--components", components, "--out", out, *arguments]
        return cli("assemble", *words, env=env, **options)

    return assemble


@pytest.fixture(scope="session")
def assembled(assemble, tmp_path_factory):
    """A sandbox of the fake CUDA. Tests must not change it."""
    out = tmp_path_factory.mktemp("assembled") / "sandbox"
    assemble(out)
    return out


@pytest.fixture
def sandbox(assembled, tmp_path):
    """A copy of `assembled` to damage."""
    copy = shutil.copytree(assembled, tmp_path / "sandbox")
    for path in copy.rglob("*"):
        path.chmod(0o755)
    return copy
