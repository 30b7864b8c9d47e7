import json
import os
import shutil
import sys

import pytest

from gpu_sandbox import elf
from tests.support import ROOT, cli, run, shared_library

pytestmark = pytest.mark.real

VERSIONS = """
import ctypes, os
loader = ctypes.CDLL(os.environ["GPU_SANDBOX_DIR"] + "/lib/libgpu_sandbox.so.0")
loader.gpu_sandbox_open.restype = ctypes.c_void_p
for name, function in [("libnccl_ep.so", "ncclEpGetVersion"), ("libnccl.so", "ncclGetVersion")]:
    error, version = ctypes.create_string_buffer(2048), ctypes.c_int()
    handle = loader.gpu_sandbox_open(None, name.encode(), error, ctypes.c_size_t(2048))
    assert handle, error.value
    assert getattr(ctypes.CDLL(name, handle=handle), function)(ctypes.byref(version)) == 0
    print(version.value)
"""

# The library writes an instance like this of each kernel template, and calls nvcc as below.
KERNEL = """
#include "device/ht_ep.cuh"
extern "C" __global__ void tables(const __grid_constant__ ht_ep::build_em_tables_param_t p) {
  ht_ep::build_em_tables_impl<8, 8>(p);
}
"""
JIT = """"$NCCL_EP_JIT_NVCC" --cubin --std=c++17 --extended-lambda --expt-relaxed-constexpr \
  -arch=sm_90 -I"$NCCL_EP_HOME/include/nccl_ep" -I"$NCCL_EP_HOME/include" -I"$NCCL_HOME/include" \
  -I"$CUDA_HOME/include" -MD -MF kernel.d kernel.cu -o kernel.cubin"""

PROGRAM = """
#include <cstdio>
__global__ void kernel() {}
int main() {
  kernel<<<1, 1>>>();
  puts(cudaGetErrorName(cudaGetLastError()));
}
"""


def link_or_copy(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copy(source, target)


@pytest.fixture(scope="module")
def moved(real_sandbox, tmp_path_factory):
    target = tmp_path_factory.mktemp("ep") / "moved"
    return shutil.copytree(
        real_sandbox.with_name("sandbox_nccl_ep"), target, copy_function=link_or_copy
    )


def test_the_real_library_reports_its_version_on_a_fake_driver(moved, tmp_path):
    wanted = [s.name for s in elf.symbols(moved / "lib/libnccl_ep.so.0") if not s.defined]
    source = "".join(
        f"int {name}(void) {{ return 0; }}" for name in wanted if name.startswith("cu")
    )
    source += "int cuDriverGetVersion(int *version) { *version = 13000; return 0; }"
    env = {
        "GPU_SANDBOX_DIR": str(moved),
        "GPU_SANDBOX_DRIVER": str(shared_library(tmp_path / "libcuda.so.1", source)),
    }
    assert run(sys.executable, "-c", VERSIONS, env=env).stdout.split() == ["200", "23007"]
    assert (
        json.loads((moved / "manifest.json").read_text())["components"]["nccl"]["version"]
        == "2.30.7"
    )


def test_a_real_kernel_compiles_with_the_sandbox_and_the_host_gcc(moved, tmp_path):
    (tmp_path / "kernel.cu").write_text(KERNEL)
    cli("run", moved, "--", "/bin/sh", "-c", JIT, cwd=tmp_path, env={"PATH": "/usr/bin"})
    assert b".text.tables" in (tmp_path / "kernel.cubin").read_bytes()
    headers = [word for word in (tmp_path / "kernel.d").read_text().split() if word.startswith("/")]
    outside = [path for path in headers if not path.startswith(str(moved))]
    assert len(headers) - len(outside) > 100
    assert [
        path
        for path in outside
        if "cuda" in path or not path.startswith(("/usr/include", "/usr/lib/gcc"))
    ] == []


def test_the_moved_nvcc_links_a_program_with_its_own_libraries_alone(moved, tmp_path):
    (tmp_path / "main.cu").write_text(PROGRAM)
    nvcc = [moved / "bin/nvcc", "-arch=sm_90", "-Xlinker=--trace"]
    options = {"cwd": tmp_path, "env": {"PATH": "/usr/bin"}}
    read = run(*nvcc, "-rdc=true", "main.cu", "-o", "main", **options).stdout
    said = run(tmp_path / "main", env={"CUDA_VISIBLE_DEVICES": ""}).stdout
    assert said in ("cudaErrorInsufficientDriver\n", "cudaErrorNoDevice\n")

    # The driver's library, which NCCL EP needs, is not there to link to.
    shared = ["--cudart=shared", "-lnccl", "-lnccl_ep", "-Xlinker=--allow-shlib-undefined"]
    read += run(*nvcc, ROOT / "scripts/gpu_jobs/nccl_ep.cu", *shared, "-o", "ep", **options).stdout
    assert {"libcudart.so.13", "libnccl_ep.so.0"} <= set(elf.read(tmp_path / "ep").needed)
    ours = [path for path in read.splitlines() if "libcuda" in path or "libnccl" in path]
    assert ours and all(path.startswith(str(moved)) for path in ours)
