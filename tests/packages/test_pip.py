import io
import os
import tarfile

import pytest

from gpu_sandbox import GpuSandboxError
from gpu_sandbox.packages.lock import Package
from gpu_sandbox.packages.pip import Pip
from tests.support.index import pip_env, serve
from tests.support.toy_cuda import sha256, write_wheel


@pytest.fixture
def wheel(tmp_path):
    return write_wheel(tmp_path / "served", "toy-part", "1.0", {"data": os.urandom(50_000)})


@pytest.fixture
def use(monkeypatch):
    def use(**settings):
        env = pip_env(**settings)
        for name in os.environ.keys() - env.keys():
            monkeypatch.delenv(name)
        for name, value in env.items():
            monkeypatch.setenv(name, value)

    return use


@pytest.fixture
def index(wheel, use):
    with serve(wheel.parent) as index:
        use(index_url=f"{index.url}/simple")
        yield index


def locked(path):
    return Package("toy-part", "1.0", path.name, sha256(path.read_bytes()))


def test_a_wheel_comes_from_the_users_index(tmp_path, wheel, index):
    (path,) = Pip().download([locked(wheel)], tmp_path / "out")
    assert path.read_bytes() == wheel.read_bytes()
    assert index.downloads == [wheel.name]


@pytest.mark.parametrize(("fault", "message"), [("flip", "SHA-256"), ("cut", "cut off")])
def test_a_bad_download_leaves_nothing(tmp_path, wheel, index, fault, message):
    index.fault = fault
    with pytest.raises(GpuSandboxError, match=f"(?s){wheel.name}: .*{message}"):
        Pip().download([locked(wheel)], tmp_path / "out")
    assert list((tmp_path / "out").iterdir()) == []


def test_a_missing_wheel_is_named(tmp_path, wheel, index):
    package = locked(wheel)
    wheel.unlink()
    with pytest.raises(GpuSandboxError, match=f"{wheel.name}: pip did not find it"):
        Pip().download([package], tmp_path / "out")


def test_a_wheel_in_find_links_is_used_where_it_is(tmp_path, wheel, use):
    (tmp_path / "pip.conf").write_text(f"[global]\nfind-links =\n  /nowhere\n  {wheel.parent}\n")
    use(no_index=1, config_file=tmp_path / "pip.conf")
    assert Pip().download([locked(wheel)], tmp_path / "out") == [wheel]


def test_a_wrong_file_in_find_links_names_both_hashes(tmp_path, wheel, use):
    package = locked(wheel)
    wheel.write_bytes(b"cut")
    use(no_index=1, find_links=wheel.parent)
    with pytest.raises(GpuSandboxError, match=f"{sha256(b'cut')}.*{package.sha256}"):
        Pip().download([package], tmp_path / "out")


def test_nothing_in_a_source_archive_runs(tmp_path, wheel, index):
    source = wheel.with_name("toy_part-1.0.tar.gz")
    with tarfile.open(source, "w:gz") as tar:
        for name, text in {
            "setup.py": f"open({str(tmp_path / 'ran')!r}, 'w')",
            "pyproject.toml": '[build-system]\nrequires=["absent"]\nbuild-backend="setuptools.build_meta"',
        }.items():
            info = tarfile.TarInfo(f"toy_part-1.0/{name}")
            info.size = len(text)
            tar.addfile(info, io.BytesIO(text.encode()))
    (path,) = Pip().download([locked(source)], tmp_path / "out")
    assert path.read_bytes() == source.read_bytes()
    assert not (tmp_path / "ran").exists()


def test_no_pip_is_a_clear_error(tmp_path, wheel, use, monkeypatch):
    use(no_index=1)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(GpuSandboxError, match="has no working pip"):
        Pip("/bin/false").download([locked(wheel)], tmp_path / "out")
