"""Every shipped lock, for both architectures, with the real files."""

import json

import pytest

from gpu_sandbox.spec.locks import shipped_versions
from tests.support import ROOT, cli, compile_c, run

pytestmark = [pytest.mark.bazel, pytest.mark.wide]

LOAD = r"""
#include <dlfcn.h>
#include <stdio.h>
int main(int count, char **words) {
  char error[2048] = "";
  void *loader = dlopen(words[1], RTLD_NOW);
  if (!loader) return puts(dlerror());
  const int *(*load)(void *, char *, size_t) = dlsym(loader, "gpu_sandbox_load");
  void *(*open)(void *, char *, char *, size_t) = dlsym(loader, "gpu_sandbox_open");
  const int *api = load(NULL, error, sizeof error);
  if (!api) return puts(error);
  for (int i = 2; i < count; i++)
    if (!open(NULL, words[i], error, sizeof error)) return puts(error);
  printf("%d.%d", api[8], api[9]);
}
"""
LIBRARIES = ["libcudnn_adv.so", "libcusolver.so", "libcufft.so", "libnvrtc.so", "libnccl.so"]
CROSS = [
    f"--{flag}=@rules_gpu_sandbox//tests/aarch64:{name}"
    for flag, name in (("platforms", "linux"), ("extra_toolchains", "toolchain"))
]


@pytest.mark.parametrize("architecture", ["x86_64", "aarch64"])
@pytest.mark.parametrize("version", shipped_versions())
def test_it_builds_verifies_and_loads(workspace, tmp_path, version, architecture):
    workspace.module(f"""
cuda = use_extension("@rules_gpu_sandbox//runtimes/cuda:extensions.bzl", "cuda")
cuda.toolkit(version = "{version}")""")
    is_cross = architecture == "aarch64"
    names = ["sandbox"] + ["sandbox_nccl_ep"] * version.startswith("13")
    workspace.bazel(
        "build", *CROSS * is_cross, *(f"@rules_gpu_sandbox//runtimes/cuda:{name}" for name in names)
    )
    (sandbox,) = workspace.path.glob("bazel-bin/external/rules_gpu_sandbox?/runtimes/cuda/sandbox")

    manifest = json.loads((sandbox / "manifest.json").read_text())
    assert (manifest["runtime_version"], manifest["architecture"]) == (version, architecture)
    cli("verify", "--hashes", sandbox)
    lock = json.loads((ROOT / f"runtimes/cuda/locks/{version}.json").read_text())
    for path, locked in lock["architectures"][architecture]["cudnn"][0]["files"].items():
        assert manifest["files"][path]["sha256"] == locked["sha256"]

    program = compile_c(tmp_path / "load", LOAD, cc=f"{architecture}-linux-gnu-gcc")
    emulator = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"] * is_cross
    env = {"GPU_SANDBOX_DRIVER": "none", "PATH": "/usr/bin"}
    api = run(*emulator, program, sandbox / "lib/libgpu_sandbox.so.0", *LIBRARIES, env=env).stdout
    assert api.startswith("0.") and int(api[2:]) >= 115
