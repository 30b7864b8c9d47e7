import json
import shutil

import pytest

from gpu_sandbox import GpuSandboxError
from gpu_sandbox.base.resources import load_data
from gpu_sandbox.packages.lock import ARCHITECTURES, Package
from gpu_sandbox.packages.pip import Pip
from gpu_sandbox.spec.choice import Choice, choose_components, default_components
from gpu_sandbox.spec.locks import find_lock, shipped_versions
from tests.support import ROOT, cli, shared_library
from tests.support.index import pip_env
from tests.support.toy_cuda import write_wheel

# Format 1 as it was released. Every later release must read this text.
FORMAT_1 = """{"format_version": 1, "runtime": "cuda", "version": "13.0", "architectures": {
 "x86_64": {"nccl": [{"name": "nvidia-nccl-cu13", "version": "2.28.9", "file": "n.whl", "size": 7,
  "sha256": "HASH", "files": {"lib/libnccl.so.2": {"role": "runtime", "size": 3, "sha256": "HASH"}}
 }]}}}""".replace("HASH", "a" * 64)


@pytest.mark.parametrize("version", shipped_versions())
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_a_shipped_lock_has_every_default_component(version, architecture):
    lock = find_lock(version)
    choice = Choice(lock, architecture, choose_components(default_components(lock)), ())
    assert (lock.version, len(choice.components)) == (version, 15)
    for component in choice.components:
        assert all(architecture in p.file or component.sources for p in choice.packages(component))
    assert b"://" not in lock.to_bytes()
    assert lock.to_bytes() == (ROOT / f"runtimes/cuda/locks/{version}.json").read_bytes()


def test_only_sandboxes_with_ep_get_the_second_nccl():
    def nccl(names):
        choice = Choice(find_lock("13.0"), "x86_64", choose_components(names, []), ())
        found = [p for each in choice.components for p in choice.packages(each)]
        return [p.version for p in found if p.name == "nvidia-nccl-cu13"]

    assert (nccl(["nccl"]), nccl(["nccl", "nccl_ep"])) == (["2.28.9"], ["2.30.7"])


def test_an_nccl_too_old_for_ep_is_an_error(tmp_path):
    path = tmp_path / "lock.json"
    path.write_bytes(find_lock("13.0").to_bytes().replace(b'"2.30.7"', b'"2.28.9"'))
    with pytest.raises(GpuSandboxError, match=r"2\.28\.9 is too old.*2\.30\.7"):
        Choice(find_lock(path), "x86_64", choose_components(["nccl_ep"], []), ())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_format_1_reads_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "lock").write_bytes(FORMAT_1.replace("\n", "\r\n\r\n").encode(encoding))
    (package,) = find_lock(tmp_path / "lock").architectures["x86_64"]["nccl"]
    assert (package.version, package.files["lib/libnccl.so.2"].size) == ("2.28.9", 3)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format_version": 1', '"format_version": 3', "format version 3.*Upgrade"),
        ('"format_version": 1,', "", "no valid format_version"),
        ('"size": 7', '"size": "7"', r"\['nccl'\]\[0\]\.size must be a whole number"),
        ('"size": 7', '"sise": 7', "unknown field 'sise'"),
        ('"n.whl"', '"../n.whl"', "is not a name, version or file name"),
        ('"2.28.9"', '"2 --index-url x"', "is not a name, version or file name"),
        ("lib/libnccl", "../libnccl", "not a plain relative path"),
        ('"nccl"', '"rccl"', "locks rccl"),
        ("x86_64", "sparc", "is not x86_64 or aarch64"),
        ("]}}}", "]}}", "not valid JSON"),
    ],
)
def test_a_bad_lock_is_explained(tmp_path, old, new, message):
    (tmp_path / "lock").write_text(FORMAT_1.replace(old, new))
    with pytest.raises(GpuSandboxError, match=f"lock: .*{message}"):
        find_lock(tmp_path / "lock")


@pytest.fixture(scope="module")
def write_lock(toy, tmp_path_factory):
    """Runs `lock` against fake wheels, among them three NCCLs, of which the plugin allows two."""
    folder = tmp_path_factory.mktemp("index")
    wheels = shutil.copytree(toy.wheels, folder / "wheels")
    Pip().download([Package(**load_data("cuda/zlib.bzl")["ZLIB_PACKAGE"])], wheels)
    for version, major in [("14.0", 3), ("15.0", 4)]:
        library = shared_library(folder / f"libnccl.so.{major}").read_bytes()
        write_wheel(wheels, "nvidia-nccl-cu13", version, {"lib/libnccl.so": library})
    needs = ["jax-cuda13-pjrt", "nvidia-nccl-cu13<15; extra == 'with-cuda'"]
    write_wheel(wheels, "jax-cuda13-plugin", "1.0", {}, needs, ["with-cuda"])
    write_wheel(wheels, "cuda-toolkit", "13.0.2", {}, ["nvidia-cuda-runtime", "nvidia-cuda-nvcc"])
    ep = {"lib/libnccl_ep.so": shared_library(folder / "libnccl_ep.so.0").read_bytes()}
    write_wheel(wheels, "nccl-extensions", "0.1", ep, ["nvidia-nccl-cu13==15.0"])

    def write_lock(out, *arguments, **options):
        words = ["lock", "--plugin", "1.0", "--architecture", "x86_64", "--out", out, *arguments]
        return cli(*words, env=pip_env(no_index=1, find_links=wheels), **options)

    return write_lock


def test_lock_honours_the_wheels_and_reads_the_sonames(tmp_path, write_lock):
    write_lock(tmp_path / "lock")
    locked = json.loads((tmp_path / "lock").read_text())["architectures"]["x86_64"]
    assert locked["nccl"][0]["version"] == "14.0"
    assert "lib/libnccl.so.3" in locked["nccl"][0]["files"]
    assert "lib/libnccl.so.4" in locked["nccl_for_ep"][0]["files"]


def test_lock_takes_a_pin_by_component_name(tmp_path, write_lock):
    write_lock(tmp_path / "lock", "--pin", "NCCL = 13.0.1")
    assert find_lock(tmp_path / "lock").architectures["x86_64"]["nccl"][0].version == "13.0.1"


@pytest.mark.parametrize(
    ("pin", "message"),
    [
        ("nccl==15.0", "contradict what the wheels declare"),
        ("numpy==2", "Pin one of"),
        ("-e .", "is no pin"),
    ],
)
def test_a_bad_pin_keeps_the_old_lock(tmp_path, write_lock, pin, message):
    (tmp_path / "lock").write_text("old")
    assert message in write_lock(tmp_path / "lock", f"--pin={pin}", check=False).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
