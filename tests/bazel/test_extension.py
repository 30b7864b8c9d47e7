"""The `cuda` extension and `cuda_sandbox`, on a fake CUDA."""

import dataclasses
import json
import os
import random
import shutil
import ssl
import sys
import tarfile
import uuid

import pytest

from gpu_sandbox import GpuSandboxError
from gpu_sandbox.spec.choice import Choice, Offer, resolve
from gpu_sandbox.spec.components import load_runtime
from tests.packages.website import serve_folder
from tests.support import cli, compile_c, run, shared_library, toy_cuda
from tests.support.bazel import bazel_release
from tests.support.index import pip_env, serve
from tests.support.sandboxes import assert_same_tree, check_curand_sandbox

pytestmark = pytest.mark.bazel

EXTENSION = 'cuda = use_extension("@rules_gpu_sandbox//runtimes/cuda:extensions.bzl", "cuda")\n'


def arguments(fields):
    return ", ".join(f"{k} = {json.dumps(v, ensure_ascii=False)}" for k, v in fields.items())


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
        "Left out: nccl, needed for collectives"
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
    assert_same_tree(user.sandbox, tmp_path / "out")


def test_a_new_component_from_another_module_and_two_toolkits(user, tmp_path, installed):
    for path, data in toy_cuda.acme_files(tmp_path).items():
        user.workspace.write(f"acme files/{path}", "").write_bytes(data)
    (exception,) = toy_cuda.ACME["exceptions"]
    fields = {name: value for name, value in toy_cuda.ACME.items() if name != "exceptions"}
    user.workspace.write(
        "acme/MODULE.bazel",
        f'module(name = "acme")\nbazel_dep(name = "rules_gpu_sandbox")\n{EXTENSION}'
        f'cuda.component(name = "acme", path = "acme files", {arguments(fields)})\n'
        f'cuda.exception(component = "acme", {arguments(exception)})\n',
    )
    twelve = {"lib/libcudart.so.12": shared_library(tmp_path / "libcudart.so.12").read_bytes()}
    wheel = toy_cuda.write_wheel(user.toy.wheels, "nvidia-cuda-runtime-cu12", "12.9.1", twelve)
    lock = toy_cuda.lock_text({"cuda_cudart": [toy_cuda.lock_entry(wheel)]})
    user.workspace.write("gpu/twelve.json", lock.replace('"13.0"', '"12.9"'))
    user.write(
        'components = ["acme"], without = ["libpjrt_cuda"], headers = True)\n'
        'cuda_sandbox(name = "twelve", toolkit = "cuda12", without = ["libpjrt_cuda"]',
        module="""
cuda.toolkit(name = "cuda12", lock = "//gpu:twelve.json")
bazel_dep(name = "acme")
local_path_override(module_name = "acme", path = "acme")""",
    )
    user.workspace.bazel("build", "//gpu:sandbox", "//gpu:twelve", env=user.env)
    assert not [name for name in user.index.downloads if "pjrt" in name]
    assert "cuda 12.9 for x86_64" in cli("show", user.sandbox.with_name("twelve")).stdout
    assert (user.sandbox.with_name("twelve") / "lib/libcudart.so.12").exists()

    moved = shutil.copytree(user.sandbox, tmp_path / "moved")
    toy_cuda.check_acme_sandbox(moved, tmp_path, lambda *words: run(installed, *words, cwd="/"))


def test_a_repository_watches_all_the_code_that_filled_it(user):
    user.write()
    user.build()
    (marker,) = user.workspace.output_base.glob("external/@*cuda?nccl_x86_64.marker")
    for path in (
        "assembly/unpack.py",
        "packages/archive.py",
        "elf/facts.py",
        "cuda/components.bzl",
    ):
        assert path in marker.read_text()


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


@pytest.mark.wide
@pytest.mark.parametrize(
    ("base", "link"), [("", "../../../wheels/"), ('<base href="/wheels/">', "")], ids=["up", "base"]
)
def test_an_https_index_that_redirects(user, tmp_path, monkeypatch, base, link):
    key, certificate, trusted = (tmp_path / name for name in ("key.pem", "cert.pem", "java.p12"))
    subject = "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"
    run("openssl", "req", "-x509", "-nodes", *subject, "-keyout", key, "-out", certificate)
    for_java = "-inkey", key, "-in", certificate, "-passout", "pass:secret", "-out", trusted
    run("openssl", "pkcs12", "-export", *for_java)
    settings = f"trustStore={trusted}", "trustStorePassword=secret"
    flags = [f"--host_jvm_args=-Djavax.net.ssl.{each}" for each in settings]
    monkeypatch.setattr(user.workspace, "startup_flags", flags)
    user.env = pip_env(no_index=1) | {"SSL_CERT_FILE": str(certificate)}
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)

    redirects = {}
    for (package,) in user.toy.components.values():
        page = tmp_path / "moved/simple" / package["name"] / "index.html"
        page.parent.mkdir(parents=True)
        page.write_text(f'{base}<a href="{link}{package["file"]}">a wheel</a>')
        redirects[f"/old/a/b/{package['name']}/"] = f"/moved/simple/{package['name']}/"
    with serve_folder(tmp_path, redirects=redirects, tls=tls) as site:
        user.write(toolkit=f'index_url = "{site.url}/old/a/b"')
        assert "nccl" in user.build()["components"]
    assert [path for path, _ in site.requests if path.startswith("/wheels/nvidia_nccl")]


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
    assert wanted <= built["files"].keys()
    assert sorted(os.listdir(user.sandbox / "bin")) == ["gpu-sandbox-run", "mine"]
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
        'components = ["cublas"]': 'Unknown component "cublas". Available: ',
        'toolkit = "twelve"': 'Unknown toolkit "twelve"',
        'components = [], without = ["libpjrt_cuda"]': "The sandbox would be empty",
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
        'cuda.component(name = "ncl", path = "gpu")': "To declare a new one, give its `families`",
        'cuda.component(name = "nccl", path = "gpu", license = "MIT")': "uses that name",
        'cuda.toolkit(version = "13.0")': "more than once",
    }.items():
        user.write(module=module)
        assert message in user.fails()
    user.write()
    user.workspace.write("gpu/lock.json", '{"format_version": 1,\n}')
    assert "lock.json: is not valid JSON (line" in user.fails()
    user.workspace.module(f'{EXTENSION}cuda.toolkit(version = "11.8")')
    assert "CUDA 11.8 has no shipped lock" in user.fails()


@pytest.mark.real
def test_the_real_curand_alone(with_tools):
    with_tools.module()
    load = 'load("@rules_gpu_sandbox//runtimes/cuda:defs.bzl", "cuda_sandbox")'
    call = 'cuda_sandbox(name = "curand", components = ["libcurand"], without = ["libpjrt_cuda"])'
    with_tools.write("curand/BUILD", f"{load}\n{call}")
    with_tools.bazel("build", "//curand")
    check_curand_sandbox(with_tools.path / "bazel-bin/curand/curand")


WRITE_CHOICES = """
load("@rules_gpu_sandbox//rules/private/sandbox:choice.bzl", "choose")
load("@rules_gpu_sandbox//runtimes/cuda:components.bzl", "COMPONENTS")

def _impl(ctx):
    out = ctx.actions.declare_file("chosen.json")
    ctx.actions.write(out, json.encode([choose(COMPONENTS, *each) for each in json.decode(ctx.attr.cases)]))
    return [DefaultInfo(files = depset([out]))]

choices = rule(implementation = _impl, attrs = {"cases": attr.string()})
"""


def test_starlark_and_python_choose_the_same_components(with_tools):
    runtime, generator = load_runtime("cuda"), random.Random(1)

    def some(most):
        names = [*runtime.components, *["libpjrt_cuda", "nccl_ep", "cuda_cudart"] * 3, "unknown"]
        return generator.sample(names, generator.randint(0, most))

    def rarely(value, otherwise):
        return value if generator.random() < 0.3 else otherwise

    cases, expected = [], []
    for _ in range(1000):
        available = sorted(runtime.components.keys() - some(8))
        offer = Offer(
            "13.0",
            available,
            rarely(generator.sample(available, 3), []),
            headers=rarely(True, False),
        )
        choice = Choice("x86_64", rarely(None, some(4)), some(2), headers=rarely(True, False))
        cases.append([dataclasses.asdict(offer), choice.components, choice.without, choice.headers])
        try:
            expected.append([each.name for each in resolve(runtime, offer, choice).components])
        except GpuSandboxError:
            expected.append(None)
    with_tools.module()
    with_tools.write("choices/rule.bzl", WRITE_CHOICES)
    call = f'choices(name = "choices", cases = {json.dumps(cases)!r})'
    with_tools.write("choices/BUILD", f'load(":rule.bzl", "choices")\n{call}')
    assert "choice.bzl is not visible for loading" in with_tools.fails("build", "//choices")
    with_tools.bazel("build", "--nocheck_bzl_visibility", "//choices")
    chosen = json.loads((with_tools.path / "bazel-bin/choices/chosen.json").read_text())
    assert [None if each["error"] else each["names"] for each in chosen] == expected
    assert 50 < expected.count(None) < 500


def test_traces_give_what_trim_gives(user, tmp_path):
    user.write()
    user.build()
    trace = user.workspace.write(
        "gpu/run.trace", "lib/libnccl.so.2\nuncalled lib/libcudart.so.13\n"
    )
    cli("trim", user.sandbox, "--trace", trace, "--out", tmp_path / "trimmed")
    user.write('components = ["nccl"], traces = ["run.trace"]')
    assert "lib/libpjrt_cuda.so" in user.build()["trimmed"]
    assert b"trimmed to a stand-in" in (user.sandbox / "lib/libcudart.so.13").read_bytes()
    assert_same_tree(user.sandbox, tmp_path / "trimmed")
    trace.write_text("lib/libcublas.so.13")
    assert "run.trace: line 1 names 'lib/libcublas.so.13', which is not a file" in user.fails()
