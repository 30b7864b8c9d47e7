"""cuda_library and the link targets, in a copy of examples/cuda_cpp with more packages."""

import os
import re
import shutil

import pytest

from gpu_sandbox import elf
from tests.support import run, shared_library
from tests.support.cuda import CUDA, NO_GPU, commands, copy_example, fetched, package

pytestmark = [pytest.mark.bazel, pytest.mark.real]

OWN_COMPONENT = f"""
cuda = use_extension("{CUDA}:extensions.bzl", "cuda")
cuda.component(name = "libown", families = ["libown"], path = "own")
"""


@pytest.fixture(scope="module")
def module(workspace):
    return copy_example(workspace, "cuda_cpp", OWN_COMPONENT)


def test_a_program_fetches_only_its_components_and_starts_sealed_with_no_driver(module, tmp_path):
    module.bazel("build", "//matmul")
    compiler = {"cuda_cccl", "cuda_compiler", "cuda_crt", "cuda_nvcc", "cuda_profiler_api"}
    assert fetched(module) == compiler | {"cuda_cudart", "libcublas"}

    for name in ("libcudart.so.13", "libcublas.so.13", "libcublasLt.so.13"):
        shared_library(tmp_path / name)
    program = module.path / "bazel-bin/matmul/matmul"
    env = NO_GPU | {"LD_LIBRARY_PATH": str(tmp_path), "LD_DEBUG": "libs"}
    result = run(program, env=env, check=False)
    assert (result.returncode, result.stdout) == (1, "cuBLAS 13\n")
    assert re.search("CUDA driver version is insufficient|no CUDA-capable device", result.stderr)
    started = re.findall(r"calling init: (.*)", result.stderr)
    assert started[0].endswith("/libzmlxcuda.so.0")
    assert not [path for path in started if path.startswith(str(tmp_path))]


def test_what_a_linked_library_opens_is_sealed_even_in_a_declared_component(module, tmp_path):
    source = "#include <dlfcn.h>\nint opens(const char *name) { return !!dlopen(name, RTLD_NOW); }"
    shared_library(module.path / "own/lib/libown.so.1", source)
    module.write("own/include/own.h", "int opens(const char *name);")
    out = package(
        module,
        "opens",
        f'cc_test(name = "opens", srcs = ["main.c"], deps = ["{CUDA}:libown"])',
        main_c="""#include <own.h>
int main(void) { return !opens("libcudart.so") || opens("libcufftw.so.12"); }""",
    )
    decoys = shared_library(tmp_path / "decoys/libcufftw.so.12").parent
    module.bazel("test", f"--test_env=LD_LIBRARY_PATH={decoys}", "//opens")

    shutil.copy(out / "opens", tmp_path)
    shutil.copytree(out / "opens.runfiles", tmp_path / "opens.runfiles")
    said = run(tmp_path / "opens", env={"LD_LIBRARY_PATH": str(decoys)}).stderr
    assert f"libcufftw.so.12, which is not in {tmp_path}/opens.runfiles" in said


def test_the_example_builds(module):
    module.bazel("build", "//:all", "//device_link", "//jax_ffi:all", "//pjrt")
    out = module.path / "bazel-bin"
    result = run(out / "device_link/device_link", env=NO_GPU, check=False)
    assert result.returncode == 1 and re.search("InsufficientDriver|NoDevice", result.stderr)
    assert "Scale" in [s.name for s in elf.symbols(out / "jax_ffi/libscale_op.so") if s.defined]
    env = NO_GPU | {"GPU_SANDBOX_DRIVER": "none"}
    result = run(out / "pjrt/pjrt", out / "sandbox", env=env, check=False)
    assert (result.returncode, result.stdout) == (1, "PJRT API: plugin 0.115, headers 0.115\n")


def test_attributes_reach_what_they_do_in_rules_cuda_and_one_change_compiles_one_file(module):
    out = package(
        module,
        "attrs",
        r"""
cc_library(name = "plain", hdrs = ["plain.h"], defines = ["PLAIN"])
cuda_library(name = "base", hdrs = ["inc/base.cuh"], includes = ["inc"], deps = [":plain"],
    defines = ["CUDA_ONLY"], host_defines = ["ALL"], local_defines = ["OWN"],
    host_local_defines = ["HOST_OWN"], host_linkopts = ["-Wl,-soname,linked"])
cuda_library(name = "top", srcs = ["a.cu", "b.cc", "private.h"], deps = [":base"], alwayslink = True,
    local_defines = ['TEXT="a, b $HOME `id` \\\\ \'"'], host_local_defines = ["HOST_LOCAL"],
    copts = ["-DCOPT"], host_copts = ["-DHOST_COPT"], ptxasopts = ["-v"])
cc_binary(name = "main", srcs = ["main.cc"], deps = [":top"])
""",
        plain_h="",
        private_h="",
        a_cu="""#include <base.cuh>
#include <cstdio>
#include "attrs/plain.h"
#include "attrs/private.h"
#if PLAIN + CUDA_ONLY + ALL + HOST_LOCAL + COPT + HOST_COPT != 6 || OWN || HOST_OWN
#error
#endif
static int printed = puts(TEXT);
""",
        b_cc="__global__ void first() {}",
        main_cc="#include <cuda_runtime.h>\n#if !ALL || CUDA_ONLY\n#error\n#endif\nint main() {}",
    )
    module.write("attrs/inc/base.cuh", "")
    assert "entry function '_Z5firstv' for 'sm_90'" in module.bazel("build", "//attrs:main").stderr
    assert run(out / "main").stdout == "a, b $HOME `id` \\ '\n"
    assert elf.read(out / "main").soname == "linked"

    module.write("attrs/b.cc", "__global__ void second() {}")
    said = module.bazel("build", "--subcommands", "//attrs:main").stderr
    assert re.findall(r"action 'Compiling ([^']+)'", said) == ["attrs/b.cc"]


def test_device_code_is_linked_once_in_a_diamond_and_reproducibly(module):
    def side(name):
        return f"__device__ int base(); __global__ void {name}(int *out) {{ *out = base(); }}"

    out = package(
        module,
        "diamond",
        """
cuda_library(name = "base", srcs = ["base.cu"], rdc = True, alwayslink = True)
[cuda_library(name = n, srcs = [n + ".cu"], rdc = True, deps = [":base"]) for n in ("left", "right")]
cuda_library(name = "both", rdc = True, deps = [":left", ":right"])
cc_binary(name = "main", srcs = ["main.cc"], deps = [":base", ":both"])
cc_shared_library(name = "shared", deps = [":both"])
""",
        base_cu="namespace { __device__ int value; } __device__ int base() { return value; }",
        left_cu=side("left"),
        right_cu=side("right"),
        main_cc="int main() {}",
    )
    module.bazel("build", "//diamond:main", "//diamond:shared")
    run(out / "main")
    for name in ("main", "libshared.so"):
        kinds = re.findall(r" (\w) __cudaRegisterLinkedBinary_", run("nm", out / name).stdout)
        assert len(kinds) >= 3 and "U" not in kinds
    objects = b"".join(path.read_bytes() for path in out.glob("_objs/*/*/*.o"))
    assert b"_GLOBAL__N_" in objects
    assert b"tmpxft" not in objects and bytes(module.output_base) not in objects


def test_the_mode_and_the_capabilities_reach_nvcc(module):
    package(
        module,
        "modes",
        """
cuda_library(name = "modes", srcs = ["k.cu"])
cuda_library(name = "own", srcs = ["k.cu"], archs = ["compute_80:sm_86"],
    features = ["cuda_device_debug", "-nvcc_extended_lambda"])
cc_binary(name = "main", srcs = ["main.cc"], deps = [":modes"])
""",
        k_cu="#ifdef __OPTIMIZE__\nint optimised() { return NDEBUG; }\n#endif",
        main_cc="int optimised(); int main() { return !optimised(); }",
    )
    module.bazel("run", "-c", "opt", "//modes:main")
    (words,) = commands(module, "//modes", "-c", "dbg", "--cxxopt=-std=c++20")
    assert {"-Xcompiler='-g'", "--generate-line-info", "-std=c++20"} <= set(words)
    assert re.findall(r",code=(\w+)", " ".join(words)) == ["sm_90", "compute_90"]
    (words,) = commands(module, "//modes:own")
    assert "--device-debug" in words and "--extended-lambda" not in words
    assert re.findall(r",code=(\w+)", " ".join(words)) == ["sm_80", "sm_86", "compute_80"]


def test_mistakes_are_explained(module):
    package(
        module,
        "wrong",
        """
cuda_library(name = "flag", srcs = ["k.cu"], copts = ["-rdc=true"])
cuda_library(name = "volta", srcs = ["k.cu"], archs = ["sm_70"])
cuda_library(name = "absolute", includes = ["/usr/local/cuda/include"])
cuda_library(name = "dollar", srcs = ["$HOME.cu"])
cuda_library(name = "undeclared", srcs = ["undeclared.cu"])
# The compiler claims to be a gcc that is newer than nvcc.
cuda_library(name = "newer", srcs = ["k.cu"], host_copts = ["-U__GNUC__", "-D__GNUC__=99"])
""",
        k_cu="",
        secret_h="",
        undeclared_cu='#include "wrong/secret.h"',
    )
    said = module.fails("build", "--keep_going", "//wrong:all")
    assert "sets -rdc=true itself. Remove the flag, and use the attribute `rdc`" in said
    assert "CUDA 13.0 cannot build sm_70 (Volta)" in said and "is an absolute path" in said
    assert "nvcc cannot take the path" in said and "$HOME.cu" in said
    assert "wrong/secret.h: No such file" in said
    assert (
        len(re.findall(r"does not support the C\+\+ toolchain's compiler, /\S+ \(gcc", said)) == 1
    )


@pytest.mark.wide
def test_the_large_components_link_together_and_start_with_no_driver(module, tmp_path):
    names = ["cuda_cupti", "cudnn", "libcufile", "nccl", "nvshmem"]
    out = package(
        module,
        "large",
        f'cc_binary(name = "large", srcs = ["main.cc"], deps = {[f"{CUDA}:{n}" for n in names]})',
        main_cc="""#include <cudnn.h>
#include <cufile.h>
#include <cupti.h>
#include <nccl.h>
#include <cstdio>
int main() {
  int nccl;
  ncclGetVersion(&nccl);
  printf("%zu %d\\n", cudnnGetVersion(), nccl);
}""",
    )
    module.bazel("build", "//large")
    (folder,) = out.glob("large.runfiles/*/_solib_*/gpu_sandbox_cuda")
    assert {"libcufile_rdma.so.1", "nvshmem_bootstrap_uid.so.3"} <= set(os.listdir(folder))
    for name in os.listdir(folder):
        shared_library(tmp_path / name)
    result = run(out / "large", env={"LD_LIBRARY_PATH": str(tmp_path), "LD_DEBUG": "libs"})
    assert result.stdout == "91900 22809\n"
    assert f"calling init: {tmp_path}" not in result.stderr


def test_a_test_whose_kernels_cannot_run_on_its_gpus_fails_to_build(module):
    small = 'components = ["cuda_cudart"], without = ["libpjrt_cuda"]'
    package(
        module,
        "fleet",
        f"""
load("@rules_gpu_sandbox//rules:cuda_kernels.bzl", "cuda_kernels")
load("@rules_gpu_sandbox//rules:gpu_test.bzl", "gpu_test")
load("{CUDA}:defs.bzl", "cuda_sandbox")
cuda_sandbox(name = "any", {small})
cuda_sandbox(name = "hopper", gpus = ["H100"], driver = "580", {small})
cuda_sandbox(name = "volta", gpus = ["V100"], driver = "535", {small})
cuda_library(name = "k", srcs = ["k.cu"], alwayslink = True)
cuda_kernels(name = "images", srcs = ["k.cu"])
cc_binary(name = "main", srcs = ["main.c"], deps = [":k"])
cc_binary(name = "loads", srcs = ["loads.c"], deps = [":images"])
gpu_test(name = "test", binary = ":main", sandbox = ":any", gpus = ["9.0"])
gpu_test(name = "inherits", binary = ":main", sandbox = ":hopper")
gpu_test(name = "unsealed", binary = ":main", sandbox = ":hopper", seal = "plugin")
gpu_test(name = "embeds", binary = ":loads", sandbox = ":hopper")
gpu_test(name = "own", binary = ":main", sandbox = ":hopper", gpus = ["A100"])""",
        k_cu="__global__ void k(int *out) { *out = 1; }",
        main_c="int main(void) { return 0; }",
        loads_c='#include "fleet/images.h"\nconst void *used = &images_k; int main(void) {}',
    )
    flag = f"--{CUDA}:capabilities"
    said = module.fails("build", "--keep_going", f"{flag}=8.0-real", "//fleet:all")
    failed = set(re.findall(r"fleet:(\w+) does not fit", said))
    assert failed == {"test", "inherits", "unsealed", "embeds"}, said
    assert f"fleet/main: has no code for 9.0, only for sm_80. Add 9.0 to {flag}" in said
    assert "CUDA 13 has dropped V100" in said and "is for CUDA 12.2, too old" in said
    # With PTX it runs, after a slow compile.
    said = module.bazel("build", f"{flag}=8.0", "//fleet:test", "//fleet:embeds").stderr
    assert "fleet/main: is compiled for 9.0 by the driver" in said
    assert "by the driver" not in module.bazel("build", "//fleet:test").stderr
