"""The CUDA examples give the same bytes from two checkouts, with each compiler."""

import shutil

import pytest

from gpu_sandbox.base.files import sha256_of
from tests.support import ROOT, copy_checkout
from tests.support.bazel import Workspace, only_server
from tests.support.cuda import CLANG, copy_example

pytestmark = [pytest.mark.bazel, pytest.mark.real, pytest.mark.wide]

TARGETS = [
    *("//device_link", "//jax_ffi:scale", "//matmul:kernel"),
    *("//driver_api", "//objects", "//shared:cubes"),
    *(f"//kernels:{name}" for name in ("flag", "ptx", "sm86", "sm90", "sm90a")),
]
MADE = ["*/_objs/**/*.cu*.o", "*/_objs/*.device_link/*.o", "*/*.images/*.cubin", "*/*.images/*.ptx"]


def device_code(folder):
    """For each compiler, the hash of each file that it made in one module of all the examples."""
    checkout = copy_checkout(folder / "checkout")
    module = copy_example(Workspace(folder / "module", folder / "output"), "cuda_rules")
    text = (module.path / "MODULE.bazel").read_text().replace(str(ROOT), str(checkout))
    module.write("MODULE.bazel", text + 'use_repo(cuda, "cuda_cudart")\n')
    for package in ("cuda_cpp/device_link", "cuda_cpp/jax_ffi", "cuda_cpp/matmul", "kernels"):
        source = checkout / "examples" / package
        shutil.copytree(source, module.path / source.name, ignore=shutil.ignore_patterns("MODULE*"))
    hashes, out = {}, module.path / "bazel-bin"
    try:
        for compiler, flags in {"nvcc": [], "clang": CLANG}.items():
            module.bazel("build", *flags, *TARGETS)
            files = [file for pattern in MADE for file in out.glob(pattern)]
            hashes[compiler] = {file.relative_to(out): sha256_of(file) for file in files}
    finally:
        module.close()
    return hashes


def test_two_checkouts_give_the_same_objects(tmp_path):
    with only_server():
        first = device_code(tmp_path / "first")
        assert first == device_code(tmp_path / "the/second-one")
    assert len(first["nvcc"]) == len(first["clang"]) == 20
    assert all(first["nvcc"][path] != digest for path, digest in first["clang"].items())
