"""The loader finds sandboxes in the runfiles of a module that depends on this one."""

import shutil

import pytest

from tests.bazel.conftest import workspace as workspace
from tests.support import ROOT, run

pytestmark = [pytest.mark.bazel, pytest.mark.wide]


def test_the_runfiles_tests_pass_there(workspace):
    here = ROOT / "tests/sealing"
    workspace.module(
        'use_repo(use_extension("@rules_gpu_sandbox//runtimes/cuda:extensions.bzl", "cuda"),'
        ' "cuda_cudart")\n'
    )
    build = (
        (here / "BUILD.bazel").read_text().replace('"//runtimes', '"@rules_gpu_sandbox//runtimes')
    )
    # By the module's own name, which only the repository mapping can resolve.
    workspace.write("BUILD.bazel", build.replace("$(rlocationpath :small)", "user/small"))
    for name in ("runfiles_test.c", "fake_driver.c"):
        shutil.copy(here / name, workspace.path)
    workspace.bazel("test", "//:all")

    # Started by hand, with no variable to say where the runfiles are; then with only a manifest.
    built = workspace.path / "bazel-bin"
    command = built / "runfiles_static_test", built / "libcuda.so.1"
    run(*command, env={})
    (built / "runfiles_static_test.runfiles").resolve().rename(workspace.path / "moved away")
    run(*command, env={})
