"""Bazel fetches the archives that `lock --redistrib` names."""

import json

import pytest

from tests.packages.archives import write_archives
from tests.packages.website import serve_folder
from tests.support import cli

pytestmark = [pytest.mark.bazel, pytest.mark.wide]


def test_a_sandbox_is_built_from_locked_archives(workspace, tmp_path, toy):
    workspace.module("""
cuda = use_extension("@rules_gpu_sandbox//runtimes/cuda:extensions.bzl", "cuda")
cuda.toolkit(lock = "//:cuda.lock.json")""")
    load = 'load("@rules_gpu_sandbox//runtimes/cuda:defs.bzl", "cuda_sandbox")'
    workspace.write("BUILD", f'{load}\ncuda_sandbox(name = "sandbox")')
    with serve_folder(write_archives(tmp_path, toy)) as site:
        words = ["--redistrib", f"{site.url}/redistrib_13.0.2.json", "--components", "cuda_nvcc"]
        cli("lock", *words, "--out", workspace.path / "cuda.lock.json")
        site.requests.clear()
        workspace.bazel("build", "//:sandbox")
    assert sorted(path.split("/")[1] for path, _ in site.requests) == ["cuda_nvcc", "libnvvm"]
    manifest = json.loads((workspace.path / "bazel-bin/sandbox/manifest.json").read_text())
    assert manifest["files"]["bin/nvlink"]["version"] == "13.0.7"
