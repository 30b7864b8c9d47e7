"""The libraries that are compiled for a sandbox, under flags that frameworks set for all code."""

from pathlib import Path

import pytest

from gpu_sandbox.base.files import sha256_of
from tests.support import run

pytestmark = [pytest.mark.bazel, pytest.mark.wide]

OURS = "@rules_gpu_sandbox//runtimes"
OWN = [f"{OURS}/common:shipped_{unit}" for unit in ("audit", "launcher", "loader")]
LIBRARIES = [f"{OURS}/cuda:zmlxcuda", *OWN, "@zlib1g//:so_files"]


@pytest.fixture(scope="module", autouse=True)
def module(workspace):
    workspace.module(
        f'cuda = use_extension("{OURS}/cuda:extensions.bzl", "cuda")\nuse_repo(cuda, "zlib1g")'
    )
    workspace.write("BUILD", f'filegroup(name = "libraries", srcs = {LIBRARIES})')


def built(workspace, *flags):
    workspace.bazel("build", *flags, "//:libraries")
    paths = workspace.bazel("cquery", "--output=files", *flags, "//:libraries").stdout.split()
    return {Path(path).name: sha256_of(workspace.path / path) for path in paths}


def test_they_keep_their_bytes(workspace):
    plain = built(workspace)
    assert len(plain) == len(LIBRARIES)
    assert plain == built(
        workspace,
        *(f"--{kind}=-fsanitize=address,undefined" for kind in ("copt", "linkopt")),
        "--features=tsan",
        "--collect_code_coverage",
        "--instrumentation_filter=//",
        "--copt=-fvisibility=hidden",
        "--copt=-Wdeclaration-after-statement",
        "--dynamic_mode=fully",
    )


def test_a_shim_linked_by_hand_gets_its_soname_and_flags(workspace):
    rule = f'cc_binary(name = "mine.so", linkshared = True, deps = ["{OURS}/cuda:zmlxcuda_lib"])'
    workspace.write("by_hand/BUILD", f'load("@rules_cc//cc:cc_binary.bzl", "cc_binary")\n{rule}')
    workspace.bazel("build", "//by_hand:mine.so")
    dynamic = run("readelf", "-d", workspace.path / "bazel-bin/by_hand/mine.so").stdout
    assert all(word in dynamic for word in ("[libzmlxcuda.so.0]", "NODELETE", "INITFIRST"))


def test_they_build_with_clangs_header_checks(workspace):
    checks = ["--features=layering_check", "--features=parse_headers"]
    workspace.bazel(
        "build",
        "--repo_env=CC=clang-19",
        "--process_headers_in_dependencies",
        *checks,
        "//:libraries",
        f"{OURS}/common:loader",
        f"{OURS}/cuda/kernels:gpu_kernels",
    )
