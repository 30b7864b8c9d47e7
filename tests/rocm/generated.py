"""Reads a folder of Tensile's kernels with LLVM's tools, msgpack and rocBLAS, not with our readers."""

import itertools
import re

from tests.rocm import real
from tests.rocm.builders import decoded
from tests.support import ROOT, run

EXAMPLE = ROOT / "examples/tensile/tuned.yaml"


def target_and_kernels(code_object):
    """As LLVM reads them from the object's header and symbols."""
    text = run("llvm-readobj", "--file-header", "--dyn-symbols", code_object).stdout
    (target,) = re.findall(r"EF_AMDGPU_MACH_AMDGCN_(GFX\w+)", text)
    return target.lower(), set(re.findall(r"Name: (\S+)\.kd ", text))


def names_in_index(folder):
    return [each["name"] for each in decoded(folder / "TensileLibrary.dat")["solutions"]]


def kernels_by_gpu(folder):
    """Each object must be for the GPU in its name, by which rocBLAS finds it."""
    found = {}
    for path in folder.glob("*co"):
        target, kernels = target_and_kernels(path)
        assert re.findall(r"gfx[0-9a-f]+", path.name) == [target]
        found.setdefault(target, set()).update(kernels)
    return found


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def launches(lib, include, problems, scratch, **env):
    """What the real rocBLAS in `lib` asks of a fake HIP runtime, for products on a gfx1030."""
    glibc = scratch / "glibc/usr/lib/x86_64-linux-gnu"
    if not glibc.exists():
        real.current(scratch / "glibc", "trixie", "libc6", "libgcc-s1", "libstdc++6")
    flags = ["-rdynamic", "-D__HIP_PLATFORM_AMD__", f"-I{include}"]
    run("gcc", *flags, ROOT / "tests/rocm/gemm_on_fake_hip.c", "-o", scratch / "gemm")
    start = [glibc / "ld-linux-x86-64.so.2", "--library-path", f"{glibc}:{lib}", scratch / "gemm"]
    arguments = [lib / "librocblas.so.0", "gfx1030", *itertools.chain(*problems)]
    return run(*start, *arguments, env=env).stdout.splitlines()
