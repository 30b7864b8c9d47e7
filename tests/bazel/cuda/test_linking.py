"""The seal, the driver's libraries and device code, however a program is linked."""

import os
import re
import shutil

import pytest

from gpu_sandbox import elf
from tests.support import run, shared_library
from tests.support.cuda import CUDA, NO_GPU, package

pytestmark = [pytest.mark.bazel, pytest.mark.real]

LINKERS = {
    "bfd": ["-fuse-ld=bfd"],
    "gold": ["-fuse-ld=gold"],
    "lld": ["-fuse-ld=lld"],
    "bfd_as_needed": ["-fuse-ld=bfd", "-Wl,--as-needed"],
}
WAYS = ["static", "dynamic", "dynamic_deps", "only_dynamic_deps", "layered", "linkshared"]
LINKED = """
package(features = ["-supports_start_end_lib"])
cuda_library(name = "kernel", srcs = ["kernel.cu"], deps = ["{CUDA}:libouter"])
cc_library(name = "middle", srcs = ["middle.cc"], deps = [":kernel"], alwayslink = True)
[(
    cc_binary(name = n + "_static", srcs = ["main.cc"], deps = [":middle"], linkopts = flags),
    cc_binary(name = n + "_dynamic", srcs = ["main.cc"], deps = [":middle"], linkopts = flags, linkstatic = False),
    cc_shared_library(name = n + "_low", deps = [":kernel"], user_link_flags = flags),
    cc_binary(name = n + "_dynamic_deps", srcs = ["main.cc"], deps = [":middle"], dynamic_deps = [n + "_low"], linkopts = flags),
    cc_binary(name = n + "_only_dynamic_deps", srcs = ["main.cc", "middle.cc"], dynamic_deps = [n + "_low"], linkopts = flags),
    cc_shared_library(name = n + "_high", deps = [":middle"], dynamic_deps = [n + "_low"], user_link_flags = flags),
    cc_binary(name = n + "_layered", srcs = ["main.cc"], dynamic_deps = [n + "_high", n + "_low"], linkopts = flags),
    cc_binary(name = "lib" + n + ".so", deps = [":middle"], linkopts = flags, linkshared = True),
    cc_binary(name = n + "_linkshared", srcs = ["opens.c"], data = ["lib" + n + ".so"], local_defines = ["NAME=lib" + n + ".so"]),
) for n, flags in {linkers}.items()]
"""


@pytest.fixture(scope="module")
def linked(module):
    """Each program calls CUDA from a CUDA library and from C++, and returns 0 if both are real."""
    linkers = {name: [*flags, "-Wl,--fatal-warnings"] for name, flags in LINKERS.items()}
    out = package(
        module,
        "linked",
        LINKED.format(CUDA=CUDA, linkers=linkers),
        kernel_cu="""__global__ void kernel() {}
int from_kernel() { int version; cudaRuntimeGetVersion(&version); return version; }""",
        middle_cc="""extern "C" int cudaRuntimeGetVersion(int *), outer();
int from_kernel();
extern "C" int check() {
  int version;
  cudaRuntimeGetVersion(&version);
  return version != 13000 || from_kernel() != 13000 || outer() != 7;
}""",
        main_cc='extern "C" int check(); int main() { return check(); }',
        opens_c="""#include <dlfcn.h>
#include <stdio.h>
#define TEXT(name) #name
#define TEXT_OF(macro) TEXT(macro)
int main(int count, char **words) {
  char path[4096];
  snprintf(path, sizeof path, "%s.runfiles/_main/linked/" TEXT_OF(NAME), words[0]);
  return ((int (*)(void))dlsym(dlopen(path, RTLD_NOW), "check"))();
}""",
    )
    module.bazel("build", "//linked:all")
    return out.resolve()


@pytest.fixture(scope="module")
def decoys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("decoys")
    for name in ("libcudart.so.13", "libinner.so.1", "libouter.so.1", "libzmlxcuda.so.0"):
        shared_library(folder / name)
    return folder


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("linker", LINKERS)
def test_a_program_takes_nothing_from_a_decoy(linked, decoys, linker, way, tmp_path):
    program = linked / f"{linker}_{way}"
    shutil.copy(program, tmp_path)
    shutil.copytree(f"{program}.runfiles", tmp_path / f"{program.name}.runfiles")
    for each in (program, tmp_path / program.name):
        said = run(each, env=NO_GPU | {"LD_LIBRARY_PATH": str(decoys), "LD_DEBUG": "libs"}).stderr
        started = re.findall(r"calling init: (.*)", said)
        ours = {os.path.basename(path) for path in started if "/gpu_sandbox_cuda/" in path}
        assert ours == {*os.listdir(decoys)}
        assert not [path for path in started if path.startswith(str(decoys))]


def test_a_plain_program_needs_the_libraries_themselves_by_their_versions(linked):
    for linker in LINKERS:
        needed = elf.read(linked / f"{linker}_static").needed
        assert "libinner.so.1" in needed and not [name for name in needed if "gpu_sandbox" in name]
        for file in (f"{linker}_static", f"lib{linker}_low.so"):
            imports = {each.name: each.version for each in elf.symbols(linked / file)}
            assert imports["cudaRuntimeGetVersion"] == "libcudart.so.13"


def test_a_flag_that_would_undo_the_seal_is_refused(module):
    said = module.fails("build", "--linkopt=-Wl,--enable-new-dtags", "//shared")
    assert "would let LD_LIBRARY_PATH replace CUDA's libraries" in said


def test_the_driver_is_linked_through_stubs_that_never_ship(module, tmp_path):
    out = package(
        module,
        "driver",
        """
package(features = ["-supports_start_end_lib"])
cc_library(name = "calls", srcs = ["calls.c"], deps = ["@cuda//:cuda", "@cuda//:nvml"],
    local_defines = ["CUDA_API_PER_THREAD_DEFAULT_STREAM"])
cc_shared_library(name = "shared", deps = [":calls"])
cc_binary(name = "static", srcs = ["main.c"], deps = [":calls"], linkopts = ["-fuse-ld=gold"])
cc_binary(name = "dynamic", srcs = ["main.c"], dynamic_deps = [":shared"], linkopts = ["-fuse-ld=bfd"])
cc_binary(name = "unknown", srcs = ["unknown.c"], deps = [":calls"], tags = ["manual"])""",
        calls_c="""#include <cuda.h>
#include <cudaProfiler.h>
#include <nvml.h>
int calls(void) { return cuMemcpyHtoD(0, 0, 0) + cuProfilerStart() + nvmlInit() + *nvmlErrorString(0); }""",
        main_c="int calls(void); int main(void) { return calls(); }",
        unknown_c="int cuNoSuchCall(void); int main(void) { return cuNoSuchCall(); }",
    )
    module.bazel("build", "//driver:all", "//driver_api")
    assert "cuNoSuchCall" in module.fails("build", "//driver:unknown")
    fake_driver = "int cuMemcpyHtoD_v2_ptds() { return 1; } int cuProfilerStart() { return 2; }"
    fake_nvml = 'int nvmlInit_v2() { return 4; } char *nvmlErrorString() { return "\\b"; }'
    shared_library(tmp_path / "libcuda.so.1", fake_driver)
    shared_library(tmp_path / "libnvidia-ml.so.1", fake_nvml)
    for name in ("static", "dynamic"):
        run(out / name, env={"LD_LIBRARY_PATH": str(tmp_path)}, code=15)
        shipped = [path for path in (out / f"{name}.runfiles").rglob("*") if path.is_file()]
        assert shipped and not [path for path in shipped if b"cuMemAlloc" in path.read_bytes()]
    assert {"libcuda.so.1", "libnvidia-ml.so.1"} <= {*elf.read(out / "static").needed}


def test_the_static_runtime_is_chosen_by_a_flag(module):
    module.bazel("build", f"--{CUDA}:runtime=@cuda//:cuda_runtime_static", "//objects")
    program = module.path / "bazel-bin/objects/objects"
    assert not [name for name in elf.read(program).needed if "cuda" in name]
    assert "CUDA" in run(program, env=NO_GPU, code=1).stderr


def test_device_code_links_wherever_it_is(module):
    out = package(
        module,
        "device",
        """
cuda_library(name = "caller", srcs = ["caller.cu"], rdc = True)
cuda_library(name = "callee", srcs = ["callee.cu"], rdc = True, host_linkopts = ["-Wl,-soname,callee"])
cuda_library(name = "siblings", rdc = True, deps = [":caller", ":callee"])
cc_library(name = "plain", implementation_deps = [":callee"])
cuda_library(name = "behind", rdc = True, deps = [":caller", ":plain"])
genrule(name = "copy", srcs = [":callee"], outs = ["libprebuilt.a"], cmd = "cp $< $@")
cc_import(name = "prebuilt", static_library = "libprebuilt.a")
cuda_library(name = "archive", rdc = True, deps = [":caller", ":prebuilt"])
cuda_objects(name = "objects", srcs = ["callee.cu"], archs = ["lto_90"])
cuda_library(name = "lto", srcs = ["caller.cu"], rdc = True, copts = ["-dlto"], deps = [":objects"])
cuda_library(name = "whole", deps = [":whole_objects"], alwayslink = True)
cuda_objects(name = "whole_objects", srcs = ["callee.cu"])
[cc_binary(name = n + "_main", srcs = ["main.cc"], deps = [n]) for n in ("siblings", "behind", "archive", "lto", "whole")]
cuda_binary(name = "joins_main", srcs = ["main.cc"], deps = [":caller", ":callee"])
cc_binary(name = "alone", srcs = ["main.cc"], deps = [":caller"], tags = ["manual"])""",
        caller_cu="__device__ int callee(); __global__ void caller(int *out) { *out = callee(); }",
        callee_cu="__device__ int callee() { return 7; }",
        main_cc="int main() {}",
    )
    module.bazel("build", "--experimental_cc_implementation_deps", "//device:all")
    for name in ("siblings", "behind", "archive", "lto", "joins", "whole"):
        run(out / f"{name}_main")
        count = run("nm", out / f"{name}_main").stdout.count(" T __cudaRegisterLinkedBinary_")
        assert count == 0 if name == "whole" else count >= 2
    linked = {
        name: (out / f"_objs/{name}.device_link/{name}.o").read_bytes()
        for name in ("siblings", "lto")
    }
    assert b"cuda_device_runtime" not in linked["siblings"]  # Nothing calls it.
    assert elf.read(out / "siblings_main").soname == "callee"
    assert b".text._Z6calleev" in linked["siblings"]
    assert b".text._Z6calleev" not in linked["lto"] and b".text._Z6callerPi" in linked["lto"]
    said = module.fails("build", "--experimental_cc_implementation_deps", "//device:alone")
    assert "Undefined reference to '_Z6calleev'" in said and "make this target cuda_objects" in said


def test_nvshmem_device_functions_link(module):
    out = package(
        module,
        "nvshmem",
        f'cuda_binary(name = "main", srcs = ["main.cu"], rdc = True, deps = ["{CUDA}:nvshmem"])',
        main_cu="""#include <nvshmem.h>
__global__ void send(int *to) { nvshmem_int_p(to, nvshmem_my_pe(), 0); nvshmem_barrier_all(); }
int main(int count, char **) { if (count > 1) nvshmem_init(); }""",
    )
    module.bazel("build", "//nvshmem:main")
    run(out / "main")
    assert " T nvshmemi_init_thread" in run("nm", "--demangle", out / "main").stdout
