"""Reads a folder of Tensile's kernels with LLVM's tools and msgpack, and none of our own readers."""

import re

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
