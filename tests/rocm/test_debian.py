"""Debian packages, their lock, and fetching through apt from mirrors that are folders."""

import json

import pytest

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.files import sha256_of
from gpu_sandbox.packages import deb, deb_apt, deb_lock
from scripts.rocm_lock import RUNTIME, SHIPPED
from tests.rocm.builders import debian_package, put

POOL_PATH = "pool/main/f/fake/fake_1+dfsg~2_amd64.deb"


@pytest.fixture
def tree(tmp_path):
    put(tmp_path / "tree/usr/lib/a", "odd")
    (tmp_path / "tree/usr/lib/b").symlink_to("a")
    return tmp_path / "tree"


@pytest.mark.parametrize("compression", ["none", "gzip", "xz", "zstd"])
def test_members_and_identity(tmp_path, tree, compression):
    path = debian_package(tmp_path / "renamed", tree, compression=compression)
    assert deb.is_deb(path)
    assert deb.identity(path) == ("fake-rocm", "1:6.1-2", "fake-rocm 1:6.1-2")
    found = {each.name: each.link or b"".join(each.chunks()) for each in deb.members(path)}
    assert found == {"usr/lib/a": b"odd", "usr/lib/b": "a"}


@pytest.mark.parametrize("size", [70, 200, -5])
def test_a_cut_off_package_is_refused(tmp_path, tree, size):
    path = debian_package(tmp_path / "a.deb", tree)
    path.write_bytes(path.read_bytes()[:size])
    with pytest.raises(GpuSandboxError, match=r"a\.deb: is a damaged Debian package"):
        list(deb.members(path))


def test_the_shipped_lock_has_the_runtime_and_no_url():
    lock = deb_lock.read(SHIPPED)
    names = {package.name for package in lock.packages}
    assert names >= {*RUNTIME, "libamd-comgr2", "libhsa-runtime64-1"} and "libc6" not in names
    assert SHIPPED.read_bytes() == lock.to_bytes() and b"://" not in lock.to_bytes()


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("path", "../x.deb", "not a plain relative path"),
        ("path", "pool/a b.deb", "not the path of a package"),
        ("sha256", "abc", "not a SHA-256"),
        ("url", "x", "unknown field 'url'"),
    ],
)
def test_a_bad_lock_is_refused(tmp_path, field, value, message):
    document = json.loads(SHIPPED.read_bytes())
    document["packages"][0][field] = value
    with pytest.raises(GpuSandboxError, match=message):
        deb_lock.read(put(tmp_path / "lock.json", json.dumps(document)))


def test_the_first_mirror_with_the_locked_bytes_is_used(tmp_path, tree):
    good = debian_package(tmp_path / "good" / POOL_PATH, tree)
    put(tmp_path / "wrong" / POOL_PATH, "another file")
    package = deb_lock.Package("fake", "1", POOL_PATH, sha256_of(good))
    mirrors = [f"file:{tmp_path / name}" for name in ("empty", "wrong", "good")]
    assert deb_apt.download(package, tmp_path / "a", mirrors).read_bytes() == good.read_bytes()

    with pytest.raises(GpuSandboxError, match=r"empty \(.*wrong \(Hash Sum mismatch\)"):
        deb_apt.download(package, tmp_path / "b", mirrors[:2])
    assert not list((tmp_path / "b").iterdir())


def test_only_debians_own_repositories_count_as_mirrors(tmp_path, monkeypatch):
    sources = put(
        tmp_path / "sources.list",
        "deb file:/security trixie-security main\ndeb file:/debian trixie main contrib\n"
        "deb file:/debian trixie-updates main\ndeb file:/vendor trixie stable\n"
        "deb file:/ubuntu noble main\n",
    )
    settings = f'Dir::Etc::sourcelist "{sources}"; Dir::Etc::sourceparts "/dev/null";'
    monkeypatch.setenv("APT_CONFIG", str(put(tmp_path / "apt.conf", settings + "\n")))
    assert deb_apt.mirrors() == ["file:/debian", "file:/security"]
    monkeypatch.setenv("PATH", "")
    assert deb_apt.mirrors() == []
