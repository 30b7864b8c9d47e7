"""What reaches the compiler, with nvcc and with clang. The clang cases come last, to switch once."""

import re

import pytest

from gpu_sandbox.vendors.cuda import fat_binary
from tests.support import run
from tests.support.cuda import CLANG, CUDA, NO_GPU, package

pytestmark = [pytest.mark.bazel, pytest.mark.real]


@pytest.fixture(scope="module", params=["nvcc", "clang"])
def compiler(request, module):
    module.flags = CLANG if request.param == "clang" else []
    yield request.param
    module.flags = []


def test_the_example_builds_and_starts(module, compiler):
    module.bazel("build", "//objects", "//shared")
    for name in ("objects", "shared"):
        said = run(module.path / "bazel-bin" / name / name, env=NO_GPU, code=1).stderr
        assert re.search("CUDA driver version is insufficient|no CUDA-capable device", said)
    code = (module.path / "bazel-bin/shared/libkernels.so").read_bytes()
    assert (b"clang version" in code) == (compiler == "clang")


def test_every_kind_of_flag_arrives_whole(module, compiler):
    out = package(
        module,
        "flags",
        """
genrule(name = "header", outs = ["made/made.h"], cmd = "echo '#define MADE 1' >$@")
cuda_binary(name = "main", srcs = ["main.cu", "other.cu", "made/made.h"],
    additional_compiler_inputs = ["forced.h"],
    copts = ["-I$(GENDIR)/flags/made", "-include", "$(location forced.h)"],
    host_copts = ["-fsanitize=shift,bounds", "-DAA=1 -DBB=1", "-Wall,-DCC=1", "-DPAIR=1,-1"],
    host_linkopts = ["flags/handler.c"], additional_linker_inputs = ["handler.c"])""",
        forced_h="#define FORCED 1",
        handler_c='int puts(const char *); void __ubsan_handle_shift_out_of_bounds() { puts("shift"); }\n'
        "void __ubsan_handle_out_of_bounds() {}",
        main_cu="""#include <made.h>
#if MADE + FORCED + AA + BB + CC + GLOBAL + GLOBAL_HOST + SECOND + PER_FILE != 9
#error
#endif
constexpr int pair[] = {PAIR};
static_assert(pair[1] == -1);
int main(int count, char **) { volatile int shifted = 1 << (count + 40); (void)shifted; }""",
        other_cu="#if PER_FILE || !GLOBAL\n#error\n#endif",
    )
    flags = [f"--{CUDA}:copts=-DGLOBAL", f"--{CUDA}:copts=-DSECOND"]
    flags += [f"--{CUDA}:host_copts=-DGLOBAL_HOST", r"--per_file_copt=flags/main\.cu@-DPER_FILE"]
    module.bazel("build", *flags, "//flags:main")
    assert run(out / "main").stdout == "shift\n"


def test_a_generated_directory_is_compiled(module, compiler):
    out = package(
        module,
        "tree",
        """
load(":tree.bzl", "tree")
tree(name = "made")
cuda_binary(name = "main", srcs = [":made"], rdc = True)""",
        tree_bzl="""
def _impl(ctx):
    folder = ctx.actions.declare_directory("made")
    ctx.actions.run_shell(outputs = [folder], arguments = [folder.path], command = '''cd $1; mkdir sub
echo '__host__ __device__ int seven();' >seven.h
echo '__host__ __device__ int seven() { return 7; }' >sub/a.cu
printf '#include "seven.h"\\\\n__global__ void k() { seven(); } int main() { return seven(); }' >a.cu''')
    return [DefaultInfo(files = depset([folder]))]

tree = rule(_impl)
""",
    )
    module.bazel("build", "//tree:main")
    run(out / "main", code=7)


def test_an_undeclared_header_is_an_error_outside_the_sandbox_too(module, compiler):
    package(
        module,
        "stale",
        """
load("@rules_gpu_sandbox//rules:cuda_kernels.bzl", "cuda_kernels")
cuda_library(name = "library", srcs = ["k.cu", "with space.h"])
cuda_kernels(name = "kernels", srcs = ["k.cu"], hdrs = ["with space.h"], ptx = "none")""",
        k_cu="""#include "../stale/with space.h"
#ifdef __CUDA_ARCH__
#include "secret.h"
#endif""",
        secret_h="",
        **{"with space_h": ""},
    )
    said = module.fails("build", "--keep_going", "--spawn_strategy=local", "//stale:all")
    assert said.count("does not declare:\n  stale/secret.h\nAdd them to hdrs") == 2, said


def test_only_the_named_code_is_built_and_it_is_the_same_each_time(module, compiler):
    out = package(
        module,
        "same",
        """
load("@rules_gpu_sandbox//rules:cuda_kernels.bzl", "cuda_kernels")
cuda_library(name = "same", srcs = ["k.cu"], archs = ["8.8", "9.0+PTX"])
cuda_kernels(name = "kernels", srcs = ["k.cu"])""",
        k_cu="""namespace { __global__ void k(int *out) { *out = 1; } }
template <class T> void start(T *out) { k<<<1, 1>>>(out); }
template void start<int>(int *);""",
    )
    built, images = [], ["k.compute_90.ptx", "k.sm_90.cubin"]
    for strategy in ("sandboxed", "local"):  # They compile in different folders.
        flags = ["--copt=-g", f"--strategy=CudaCompile={strategy}"]
        module.bazel("build", *flags, "//same:all")
        files = [
            out / "_objs/same/same/k.cu.o",
            *(out / "kernels.images" / name for name in images),
        ]
        built.append([file.read_bytes() for file in files])
        (unit,) = fat_binary.read(files[0]).units
        for file in files:
            file.unlink()
    assert built[0] == built[1]
    assert b".entry" in built[0][1] and built[0][2].startswith(b"\x7fELF")
    assert {image.target for image in unit.images} == {"sm_88", "sm_90", "compute_90"}


def test_clang_from_another_toolchain_is_explained(module):
    flags, module.flags = module.flags, []
    try:
        said = module.fails("build", CLANG[1], "//shared:cubes")
        assert "takes clang from the C++ toolchain" in said and "--repo_env=CC=clang" in said
        said = module.fails("build", "--repo_env=CC=clang-19", CLANG[1], "//shared:cubes")
        assert "is no clang that can use the locked CUDA" in said
    finally:
        module.flags = flags


def test_layering_check_accepts_our_headers_and_still_refuses_others(module):
    package(
        module,
        "layers",
        f"""
load("@rules_gpu_sandbox//rules:cuda_kernels.bzl", "cuda_kernels")
package(features = ["layering_check"])
cuda_objects(name = "low", hdrs = ["low.cuh"])
cuda_library(name = "high", srcs = ["private.h"], hdrs = ["high.h"], deps = [":low"])
cuda_kernels(name = "images", srcs = ["k.cu"], ptx = "none")
[cc_library(name = name, srcs = [name + ".cc"], deps = deps) for name, deps in {{
    "good": [":high", ":images", "@cuda//:nvml", "{CUDA}:tiles"],
    "runtime": ["@cuda//:cuda_runtime"],
    "driver": ["@cuda//:cuda"],
    "indirect": [":high"],
    "private": [":high"],
}}.items()]""",
        low_cuh="",
        high_h='#include "layers/low.cuh"',
        private_h="",
        k_cu="",
        good_cc="""#include <cuda_runtime.h>
#include <nvml.h>
#include <tiles/tile.h>
#include "layers/high.h"
#include "layers/images.h"
""",
        runtime_cc="#include <cuda_profiler_api.h>\n#include <crt/host_config.h>\n#include <nv/target>",
        driver_cc="#include <cuda.h>",
        indirect_cc='#include "layers/low.cuh"',
        private_cc='#include "layers/private.h"',
    )
    said = module.fails("build", *CLANG, "--keep_going", "//layers:all")
    assert {*re.findall(r"Compiling (\S+) failed", said)} == {
        "layers/indirect.cc",
        "layers/private.cc",
    }, said
