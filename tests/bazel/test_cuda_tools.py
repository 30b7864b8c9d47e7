"""cuobjdump and nvdisasm, which the default lock is too old to have."""

import pytest

from tests.support.cuda import CUDA, package

pytestmark = [pytest.mark.bazel, pytest.mark.real, pytest.mark.wide]

EXTENSION = f'cuda = use_extension("{CUDA}:extensions.bzl", "cuda")\nuse_repo(cuda, "cuda")\n'


def test_they_read_a_library_where_the_lock_has_them(workspace):
    out = package(
        workspace,
        "dump",
        f"""
cuda_library(name = "k", srcs = ["k.cu"], archs = ["9.0"])
genrule(name = "list", srcs = [":k"], outs = ["list.txt"], tools = ["@cuda//:cuobjdump"],
    cmd = "$(location @cuda//:cuobjdump) --list-elf $< >$@")
genrule(name = "sass", srcs = [":k"], outs = ["sass.txt"], tools = ["{CUDA}:toolkit"],
    cmd = "PATH=$(location {CUDA}:toolkit)/bin:$$PATH TMPDIR=$(@D) cuobjdump -sass $< >$@")""",
        k_cu="__global__ void k(int *out) { *out = 1; }",
    )
    workspace.module(EXTENSION)
    assert "CUDA 13.0 has no cuda_cuobjdump" in workspace.fails("build", "@cuda//:cuobjdump")
    workspace.module(EXTENSION + 'cuda.toolkit(version = "13.5")')
    workspace.bazel("build", "//dump:all")
    assert "sm_90.cubin" in (out / "list.txt").read_text()
    assert "STG.E" in (out / "sass.txt").read_text()
