"""Bazel's own features. This file is the first, since its first test needs a module with no CUDA."""

import json
import os
import shutil

import pytest

from tests.support import run
from tests.support.cuda import CUDA, NO_GPU, fetched, package
from tests.support.index import pip_env

pytestmark = [pytest.mark.bazel, pytest.mark.real]


def test_queries_and_a_disabled_build_fetch_no_cuda(module):
    before = fetched(module) if module.output_base.exists() else set()
    package(
        module,
        "queried",
        f"""
load("{CUDA}:defs.bzl", "cuda_sandbox")
cuda_sandbox(name = "sandbox", tags = ["manual"])
cc_binary(name = "main", srcs = ["main.c"], deps = select({{
    "{CUDA}:is_enabled": ["@cuda//:cublas", "//shared:cubes"], "//conditions:default": []}}))""",
        main_c="int main(void) {}",
    )
    # With no network, Bazel's own Java and coverage tools cannot be loaded, hence --keep_going.
    query = "rdeps(//..., //shared:cubes.cu) + deps(@cuda//:all)"
    found = module.bazel("query", "--keep_going", query, check=False).stdout.split()
    assert {"//queried:main", "//shared:shared", "@cuda//:cusparse"} <= {*found}
    assert [label for label in found if label.endswith("libcusparse//:so_files")]
    assert fetched(module) == before
    assert "cubes" not in module.bazel("build", f"--no{CUDA}:enable", "//...").stderr
    run(module.path / "bazel-bin/queried/main")
    assert fetched(module) == before
    assert "is incompatible" in module.fails("build", f"--{CUDA}:enable=false", "//shared")


def test_clangd_accepts_the_compile_commands(module):
    database = module.write("compile_commands.json", "[1]")
    assert "is not a compilation database" in module.fails("run", "//:compile_commands")
    other = {"directory": str(module.path), "file": "other.cc", "command": "c++ other.cc"}
    database.write_text(json.dumps([other, other | {"file": "objects/main.cu"}]))
    assert ": 5 sources" in module.bazel("run", "//:compile_commands").stdout
    kept, *ours = json.loads(database.read_text())
    assert kept == other and len(ours) == 5

    module.bazel("build", f"--no{CUDA}:enable", "//...")  # It changes the execution root.
    for source in ("objects/main.cu", "driver_api/main.cu", "shared/main.cc"):
        said = run("clangd-22", f"--check={source}", "--check-lines=1", cwd=module.path).stderr
        assert "Compile command from CDB" in said and "0 errors" in said
    database.unlink()
    run("clangd-22", "--check=objects/main.cu", "--check-lines=1", cwd=module.path, code=3)


def test_rules_cuda_names_and_a_wheel_of_headers(module):
    out = package(
        module,
        "names",
        f"""
cuda_test(name = "test", srcs = ["main.cu"], data = ["data.txt"], args = ["$(location data.txt)"],
    size = "small", deps = ["@cuda//:thrust", "@cuda//:cuda_runtime", "{CUDA}:tiles"])
genrule(name = "tool", outs = ["version"], cmd = "$(location @cuda//:ptxas) --version >$@", tools = ["@cuda//:ptxas"])
cc_library(name = "static", deps = ["@cuda//:cufft_static"], tags = ["manual"])""",
        main_cu="""#include <cstdio>
#include <tiles/tile.h>
int main(int, char **argv) { return TILE != 16 || !fopen(argv[1], "r"); }""",
        data_txt="",
    )
    module.bazel("test", f"--{CUDA}:archs=compute_90:sm_90", "//names:all")
    assert "release 13.0" in (out / "version").read_text()
    assert "no static cufft. Use @cuda//:cufft" in module.fails("build", "//names:static")
    assert 'Unknown compiler "gcc"' in module.fails("build", f"--{CUDA}:compiler=gcc", "//shared")


def test_coverage_has_the_host_lines_of_cuda_sources_also_through_gpu_test(module):
    package(
        module,
        "covered",
        f"""
load("@rules_gpu_sandbox//rules:gpu_test.bzl", "gpu_test")
load("{CUDA}:defs.bzl", "cuda_sandbox")
cuda_sandbox(name = "sandbox", components = ["cuda_cudart"], without = ["libpjrt_cuda"])
cuda_library(name = "sign", srcs = ["sign.cu"])
cc_test(name = "plain", srcs = ["main.cc"], deps = [":sign"])
gpu_test(name = "sealed", binary = ":plain", sandbox = ":sandbox")
genrule(name = "merger", srcs = ["merger.sh"], outs = ["merge"], cmd = "cp $< $@", executable = True)
""",
        sign_cu="int sign(int n) {\n  if (n < 0)\n    return -1;\n  return 1;\n}\n",
        main_cc="int sign(int); int main() { return sign(5) != 1; }",
        # A stand-in for Bazel's merger, which is a download. It hands on what gcov wrote.
        merger_sh="""#!/bin/bash
for word; do [[ $word == --output_file=* ]] && output=${word#*=}; done
find "$COVERAGE_DIR" -name '*.gcov.json.gz' -exec zcat {} \\; -exec echo \\; >"$output"
""",
    )
    tools = [f"--coverage_{kind}_generator=//covered:merger" for kind in ("output", "report")]
    module.bazel("coverage", *tools, "//covered:plain", "//covered:sealed")
    for test in ("plain", "sealed"):
        text = (module.path / "bazel-testlogs/covered" / test / "coverage.dat").read_text()
        files = [file for part in text.splitlines() if part for file in json.loads(part)["files"]]
        (lines,) = [each["lines"] for each in files if each["file"] == "covered/sign.cu"]
        assert {line["line_number"]: line["count"] for line in lines} == {1: 1, 2: 1, 3: 0, 4: 1}


@pytest.mark.wide
def test_a_vendored_module_builds_with_no_index_and_no_cache(module, tmp_path):
    vendored = f"--vendor_dir={tmp_path}/vendor"
    try:
        module.bazel("vendor", vendored, "//objects")
        assert not [name for name in os.listdir(tmp_path / "vendor") if "aarch64" in name]
        module.bazel("clean", "--expunge")
        offline = [
            vendored,
            f"--repository_cache={tmp_path}/empty",
            "--repository_disable_download",
        ]
        module.bazel("build", *offline, "//objects", env=pip_env(no_index=1))
        assert "CUDA" in run(module.path / "bazel-bin/objects/objects", env=NO_GPU, code=1).stderr
    finally:
        module.bazel("clean", "--expunge")
        shutil.rmtree(tmp_path / "vendor", ignore_errors=True)
