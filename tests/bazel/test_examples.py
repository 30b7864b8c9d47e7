"""Each example is a module of its own."""

import os
from pathlib import Path

import pytest

from gpu_sandbox import elf
from tests.support import ROOT, run
from tests.support.bazel import Workspace, only_server

pytestmark = pytest.mark.bazel


@pytest.fixture
def example(request, tmp_path):
    name = request.node.name.removeprefix("test_")
    workspace = Workspace(ROOT / "examples" / name, tmp_path / "output")

    def bazel(command, *arguments, **options):
        links = f"--symlink_prefix={tmp_path}/"
        return workspace.bazel(command, links, *arguments, **options)

    with only_server():
        try:
            yield bazel
        finally:
            workspace.close()


def test_load_plugin(example, tmp_path):
    assert "PJRT API 0.115" in example("test", "--test_output=all", "//...").stdout
    fetched = os.listdir(tmp_path / "output/external")
    assert not [
        name for name in fetched if name.endswith(("cudnn_x86_64", "libcublas_x86_64", "aarch64"))
    ]
    assert not [name for name in fetched if "rocm" in name]


def test_by_hand(example):
    assert "2 tests pass" in example("test", "//...").stdout
    assert "fetched again" not in example("build", "//...").stderr


def test_kernels(example, tmp_path):
    own_cuda = [*Path("/usr/local").glob("cuda-*"), *Path("/opt").glob("cuda*")]
    hidden = [f"--sandbox_block_path={path}" for path in own_cuda]
    example(
        "build", "--spawn_strategy=linux-sandbox,local", *hidden, "--output_groups=+images", "//..."
    )
    assert len(list((tmp_path / "bin/flag.images").iterdir())) == 11
    program = tmp_path / "bin/launch_sm90"
    assert not [name for name in elf.read(program).needed if "cu" in name or "nv" in name]
    assert (tmp_path / "bin/sm90.images/saxpy.sm_90.cubin").read_bytes() in program.read_bytes()


def test_hermetic_python(example, tmp_path):
    run(ROOT / "examples/hermetic_python/prepare")
    no_other = "--repo_env=GPU_SANDBOX_PYTHON=/no/such/python"
    said = example("build", no_other, "--subcommands", "//:edited").stderr
    assert "cpython/bin/python3.10" in said and "gpu_sandbox_python/" not in said
    assert elf.read(tmp_path / "bin/edited/libedited.so.1").soname == "libedited.so.1"
