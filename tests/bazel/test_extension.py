"""The `cuda` extension and `cuda_sandbox`, on a fake CUDA."""

import json
import os
import sys
import tarfile
import uuid

import pytest

from tests.support import cli, compile_c, run, shared_library, toy_cuda
from tests.support.bazel import bazel_release
from tests.support.index import pip_env, serve

pytestmark = pytest.mark.bazel

EXTENSION = 'cuda = use_extension("@rules_gpu_sandbox//runtimes/cuda:extensions.bzl", "cuda")\n'


class User:
    """A module with a fake CUDA whose wheels no cache has yet."""

    def __init__(self, workspace, toy, index):
        self.workspace, self.toy, self.index = workspace, toy, index
        self.env = pip_env(index_url=f"{index.url}/simple")
        self.sandbox = workspace.path / "bazel-bin/gpu/sandbox"

    def write(self, attributes='components = ["nccl"]', toolkit="", module=""):
        # As an editor on Windows would save it.
        lock = "\ufeff" + toy_cuda.lock_text(self.toy.components).replace("\n", "\r\n")
        self.workspace.write("gpu/lock.json", lock)
        self.workspace.module(
            f'{EXTENSION}cuda.toolkit(lock = "//gpu:lock.json", {toolkit})\n{module}'
        )
        load = 'load("@rules_gpu_sandbox//runtimes/cuda:defs.bzl", "cuda_sandbox")'
        self.workspace.write("gpu/BUILD", f'{load}\ncuda_sandbox(name = "sandbox", {attributes})')

    def build(self):
        self.workspace.bazel("build", "//gpu:sandbox", env=self.env)
        return json.loads((self.sandbox / "manifest.json").read_text())

    def fails(self):
        return self.workspace.fails("build", "//gpu:sandbox", env=self.env)


@pytest.fixture(scope="module")
def with_tools(workspace):
    """The tools' own packages come from the real index, before pip is pointed at the fake one."""
    workspace.bazel("build", "@rules_gpu_sandbox//tools:host_python")
    return workspace


@pytest.fixture
def user(with_tools, tmp_path):
    toy = toy_cuda.build(tmp_path, salt=uuid.uuid4().hex)
    with serve(toy.wheels) as index:
        yield User(with_tools, toy, index)


def test_only_what_is_chosen_is_fetched_and_assemble_agrees(user, tmp_path):
    user.write(
        'components = ["libcusparse"]',
        module="""
bazel_dep(name = "other")
local_path_override(module_name = "other", path = "other")""",
    )
    dependency = 'module(name = "other")\nbazel_dep(name = "rules_gpu_sandbox")\n'
    user.workspace.write(
        "other/MODULE.bazel", f'{dependency}{EXTENSION}cuda.toolkit(version = "12.9")'
    )
    built = user.build()
    assert built["runtime_version"] == "13.0"  # The root module's choice.
    assert "libnvjitlink" in built["components"]
    assert len(user.index.downloads) == 5 and not [n for n in user.index.downloads if "nccl" in n]
    is_linked = (user.sandbox / "lib/libcusparse.so.12").stat().st_nlink > 1
    assert is_linked == (bazel_release() not in ((9, 0), (9, 1)))
    assert (
        "Left out: nccl, and with it collectives"
        in user.sandbox.with_suffix(".report.txt").read_text()
    )

    cli(
        "assemble",
        "--lock",
        user.toy.lock,
        "--components",
        "libcusparse",
        "--out",
        tmp_path / "out",
        env=user.env,
    )
    assembled = json.loads((tmp_path / "out/manifest.json").read_text())
    for listing in (built, assembled):  # Compiled with other flags.
        del listing["files"]["lib/libzmlxcuda.so.0"], listing["files"]["lib/libgpu_sandbox.so.0"]
    assert built == assembled


def test_bad_downloads_are_explained_and_not_kept(user):
    user.write()
    for user.index.fault, message in [
        ("flip", "does not have the SHA-256 in the lock"),
        ("cut", "cut off"),
    ]:
        assert message in user.fails()
    user.index.fault = ""
    (wheel,) = user.toy.wheels.glob("*nccl*")
    hidden = wheel.rename(wheel.parent.parent / "hidden")
    assert f"{wheel.name}: pip did not find it" in user.fails()
    hidden.rename(wheel)
    user.build()
    cli("verify", "--hashes", user.sandbox)


def test_a_member_that_escapes_fails_every_time(user):
    wheel = toy_cuda.write_wheel(
        user.toy.wheels, "nvidia-nccl-cu13", "2", {"include/../../../x.h": ""}
    )
    user.toy.components["nccl"] = [toy_cuda.lock_entry(wheel)]
    user.write()
    for _ in range(2):
        assert "would land outside its folder" in user.fails()


def test_python_and_wheels_in_a_folder_whose_name_is_not_ascii(user, tmp_path):
    home = tmp_path / "josé模{%}"
    run(sys.executable, "-m", "venv", "--without-pip", "--copies", home)
    user.toy.wheels.rename(home / "wheels")
    user.env = pip_env(no_index=1, find_links=home / "wheels")
    user.env["GPU_SANDBOX_PYTHON"] = str(home / "bin/python3")
    user.write()
    assert "nccl" in user.build()["components"]


def test_urls_go_through_bazels_downloader(user):
    user.write(toolkit=f'urls = ["{user.index.url}/files/{{file}}"]')
    user.env = pip_env(no_index=1)
    assert "nccl" in user.build()["components"]


def test_an_index_goes_through_bazels_downloader(user, tmp_path):
    for (package,) in user.toy.components.values():
        page = tmp_path / "simple" / package["name"] / "index.html"
        page.parent.mkdir(parents=True)
        page.write_text(f'<a href="../../wheels/{package["file"]}#sha256=0">a wheel</a>')
    user.env = pip_env(no_index=1)
    user.write(toolkit=f'index_url = "{user.index.url}/simple"')
    assert "no index over plain http" in user.fails()
    user.write(toolkit=f'index_url = "{tmp_path.as_uri()}/simple"')
    assert "nccl" in user.build()["components"]


def test_components_from_elsewhere_and_files_of_ones_own(user, tmp_path):
    folder = user.workspace.path / 'my "nccl" é模'
    shared_library(folder / "lib64/libnccl.so.9.1", "int first;", "-Wl,-soname,libnccl.so.9")
    (folder / "lib64/libnccl.so").symlink_to("libnccl.so.9.1")
    archive = user.toy.wheels / "jitlink-archive.tar.gz"
    with tarfile.open(archive, "w:gz") as tar:
        tar.add(shared_library(tmp_path / "libnvJitLink.so.14"), "top/lib/libnvJitLink.so.14")
    user.write(
        'components = ["nccl", "libnvjitlink"], plugin = "xla.so", tools = False, headers = True,'
        ' extra_srcs = ["x/libextra.so", "share/notes.txt", "bin/mine"]',
        module=f"""
cuda.component(name = "nccl", path = 'my "nccl" é模', version = '9β")#')
cuda.component(name = "libnvjitlink", path = "more")
cuda.component(name = "libnvjitlink", urls = ["{user.index.url}/files/{archive.name}"],
               sha256 = "{toy_cuda.sha256(archive.read_bytes())}")""",
    )
    compile_c(user.workspace.path / "gpu/xla.so", toy_cuda.PLUGIN, "-shared", "-fPIC")
    shared_library(user.workspace.path / "gpu/x/libextra.so")
    user.workspace.write("more/include/möre.h", "")
    user.workspace.write("gpu/bin/mine", "#!/bin/sh")
    user.workspace.write("gpu/share/notes.txt", "mine")
    built = user.build()
    wanted = {
        "lib/libnccl.so.9",
        "lib/libnvJitLink.so.14",
        "lib/libextra.so",
        "share/notes.txt",
        "include/cuda_cudart.h",
        "include/möre.h",
    }
    assert wanted <= built["files"].keys() and os.listdir(user.sandbox / "bin") == ["mine"]
    assert built["components"]["nccl"]["version"] == '9β")#'
    assert not [name for name in user.index.downloads if "pjrt" in name or "nvidia_nccl" in name]

    changed = shared_library(
        folder / "lib64/libnccl.so.9.1", "int second;", "-Wl,-soname,libnccl.so.9"
    )
    user.build()
    assert (user.sandbox / "lib/libnccl.so.9").read_bytes() == changed.read_bytes()
    assert os.stat(changed).st_mode & 0o200


def test_mistakes_are_explained(user):
    shared_library(user.workspace.path / "gpu/stubs/libcuda.so.1")
    shared_library(user.workspace.path / "gpu/libnccl.so.2")
    for attributes, message in {
        'components = ["cublas"]': '"cublas" is no CUDA component',
        'components = ["libcusparse"], without = ["libnvjitlink"]': "libcusparse needs it",
        'components = ["libcufft"]': "has no libcufft for this platform",
        'components = [], max_size = "10kB"': "The largest files are",
        'components = [], extra_srcs = ["stubs/libcuda.so.1"]': "is a driver or its stub",
        'components = ["nccl"], extra_srcs = ["libnccl.so.2"]': "would both be lib/libnccl.so.2",
    }.items():
        user.write(attributes)
        assert message in user.fails()
    for module, message in {
        'cuda.component(name = "nccl", path = "absent")': "absent: does not exist",
        'cuda.component(name = "nccl", path = "gpu/stubs")': "holds nothing of nccl",
        'cuda.component(name = "nccl", urls = ["file:///x"])': "needs either `path`",
        'cuda.toolkit(version = "13.0")': "more than once",
    }.items():
        user.write(module=module)
        assert message in user.fails()
    user.write()
    user.workspace.write("gpu/lock.json", '{"format_version": 1,\n}')
    assert "lock.json: is not valid JSON (line" in user.fails()
    user.workspace.module(f'{EXTENSION}cuda.toolkit(version = "11.8")')
    assert "CUDA 11.8 has no shipped lock" in user.fails()
