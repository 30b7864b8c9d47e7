"""Builds on BuildGrid, whose worker sees neither this checkout nor any Python."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support import CACHE, ROOT, run
from tests.support.toy_module import use_toy_cuda

pytestmark = pytest.mark.bazel

PYTHON = f"""
local = use_repo_rule("@bazel_tools//tools/build_defs/repo:local.bzl", "new_local_repository")
local(name = "cpython", build_file = "//:cpython.BUILD", path = "{CACHE}/cpython-3.10")
python = use_extension("@rules_gpu_sandbox//rules:extensions.bzl", "python")
python.host(interpreter = "@cpython//:bin/python3.10")
use_repo(python, "gpu_sandbox_python")
"""
HERMETIC = "--extra_toolchains=//:python_toolchain"
BUILD = """
load("@rules_cc//cc:cc_binary.bzl", "cc_binary")
load("@rules_gpu_sandbox//rules:gpu_test.bzl", "gpu_test")
load("@rules_gpu_sandbox//rules:python_toolchain.bzl", "python_toolchain")
load("@rules_gpu_sandbox//rules:sandbox_layers.bzl", "sandbox_layers")
load("@rules_gpu_sandbox//rules:sandbox_sbom.bzl", "sandbox_sbom")

python_toolchain(
    name = "python",
    files = ["@cpython//:standard_library"],
    interpreter = "@cpython//:bin/python3.10",
    packages = ["@gpu_sandbox_python//:packages"],
)
toolchain(name = "python_toolchain", toolchain = ":python", toolchain_type = "@rules_gpu_sandbox//rules:python_toolchain_type")

sandbox_layers(name = "layers", sandbox = ":sandbox")
sandbox_sbom(name = "sbom", sandbox = ":sandbox")
cc_binary(name = "opens", srcs = ["opens.c"], linkopts = ["-ldl"])
gpu_test(name = "test", binary = ":opens", sandbox = ":sandbox")
"""
OPENS = '#include <dlfcn.h>\nint main(void) { return !dlopen("libnccl.so.2", RTLD_LAZY); }\n'
SMALL = """
load("@rules_gpu_sandbox//runtimes/cuda:defs.bzl", "cuda_sandbox")
cuda_sandbox(name = "sandbox", components = ["nccl"])
"""
WHOLE = """
load("@rules_gpu_sandbox//rules:cuda_kernels.bzl", "cuda_kernels")
alias(name = "sandbox", actual = "@rules_gpu_sandbox//runtimes/cuda:sandbox")
cuda_kernels(name = "kernel", srcs = ["kernel.cu"], capabilities = ["9.0"])
"""


def wait_until(ready, failed):
    while not (result := ready()):
        assert not failed()
        time.sleep(0.2)
    return result


@pytest.fixture(scope="module")
def engine():
    """The engine's folder. Its path is short, because it holds sockets."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        state = Path(folder) / "engine"
        with subprocess.Popen([ROOT / "scripts/remote_engine", state]) as process:
            try:
                wait_until((state / "bazelrc").exists, lambda: process.poll() is not None)
                yield state
            finally:
                process.terminate()


def remote(engine):
    return [*re.findall(r"--\S+", (engine / "bazelrc").read_text()), "--remote_download_all"]


@pytest.fixture
def user(workspace, toy):
    run(ROOT / "scripts/conda_env", CACHE / "cpython-3.10", "python=3.10", "pip")
    use_toy_cuda(workspace, toy, PYTHON)
    workspace.write("cpython.BUILD", (ROOT / "examples/hermetic_python/cpython.BUILD").read_text())
    workspace.write("opens.c", OPENS)
    workspace.write("BUILD", SMALL + BUILD)
    return workspace


def assert_remote_equals_local(user, engine, log, targets):
    def build(*flags):
        user.bazel("clean")
        user.bazel("test", HERMETIC, *flags, "//:test", *targets, timeout=3600)
        files = user.bazel("cquery", HERMETIC, "--output=files", "+".join(targets)).stdout.split()
        listed = "find", "-L", *files, "-type", "f", "-exec", "sha256sum", "{}", "+"
        return sorted(run(*listed, cwd=user.path).stdout.splitlines())

    on_worker = build(*remote(engine), f"--execution_log_json_file={log}")
    spawns = json.loads("[" + log.read_text().replace("\n}{", "\n},{") + "]")
    assert {spawn["runner"] for spawn in spawns} <= {"remote", "remote cache hit"}
    assert {"CopyToDirectory", "VerifySandbox", "TestRunner"} <= {s["mnemonic"] for s in spawns}
    assert any(line.endswith("/lib/libnccl.so.2") for line in on_worker)
    assert on_worker == build()


def test_a_small_sandbox(user, engine, tmp_path):
    assert_remote_equals_local(
        user, engine, tmp_path / "log", ["//:sandbox", "//:layers", "//:sbom"]
    )


def test_the_hosts_python_is_refused(user, engine):
    said = user.fails("build", *remote(engine), "//:sandbox")
    assert "the host's Python was copied" in said and "Register a python_toolchain" in said


def test_the_worker_sees_no_checkout_and_no_python(user, engine):
    paths = f"{ROOT} {user.path} {CACHE}/cpython-3.10 {os.__file__} {sys.prefix}/pyvenv.cfg /bin/sh"
    command = f"for path in {paths}; do [ ! -e $$path ] || echo $$path; done >$@"
    user.write("view/BUILD", f'genrule(name = "view", outs = ["seen"], cmd = "{command}")')
    user.bazel("build", *remote(engine), "//view")
    assert (user.path / "bazel-bin/view/seen").read_text() == "/bin/sh\n"


@pytest.mark.wide
def test_killing_the_worker_costs_a_retry(user, engine):
    """The action hangs on its first worker, which is killed, and ends on the next."""
    started = engine / "worker/started"
    command = f"if [ -e {started} ]; then echo again >$@; else touch {started}; sleep 600; fi"
    user.write("kill/BUILD", f'genrule(name = "kill", outs = ["out"], cmd = "{command}")')
    with ThreadPoolExecutor() as pool:
        build = pool.submit(user.bazel, "build", HERMETIC, *remote(engine), "//kill", "//:sandbox")
        wait_until(started.exists, build.done)
        os.kill(int((engine / "worker.pid").read_text()), signal.SIGKILL)
        build.result()
    assert (user.path / "bazel-bin/kill/out").read_text() == "again\n"


@pytest.mark.wide
def test_the_whole_sandbox(user, engine, tmp_path):
    user.module(PYTHON)
    user.write("BUILD", WHOLE + BUILD)
    user.write("kernel.cu", 'extern "C" __global__ void twice(float *x) { *x *= 2; }\n')
    assert_remote_equals_local(
        user, engine, tmp_path / "log", ["//:sandbox", "//:layers", "//:kernel"]
    )


@pytest.mark.wide
def test_tensiles_kernels(user, engine):
    user.write("tensile/BUILD", (ROOT / "examples/tensile/BUILD.bazel").read_text())
    user.write("tensile/tuned.yaml", (ROOT / "examples/tensile/tuned.yaml").read_text())

    def build(*flags):
        user.bazel("clean")
        said = user.bazel("build", HERMETIC, *flags, "//tensile:kernels").stderr
        files = (user.path / "bazel-bin/tensile/kernels").iterdir()
        return said, {file.name: file.read_bytes() for file in files}

    # The compiler has thousands of files, and this small engine refuses so many uploads at once.
    said, on_worker = build(*remote(engine), "--remote_max_connections=1", "--remote_retries=20")
    assert " 4 remote" in said
    assert len(on_worker) == 4 and on_worker == build()[1]
