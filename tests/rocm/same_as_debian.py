"""Compares a generated single-precision library for gfx1030 with the one that Debian built."""

import io
import itertools
import os

from elftools.elf.elffile import ELFFile

from tests.rocm import real
from tests.rocm.builders import decoded
from tests.rocm.generated import kernels_by_gpu, names_in_index
from tests.support import ROOT, run

_END_OF_PROGRAM = b"\0\0\x81\xbf"  # s_endpgm. Only padding follows the last.
_SIZES = (1, 31, 64, 500, 1024, 4096)


def machine_code(path):
    """Each kernel's instructions, and its descriptor less the distance from there to them."""
    elf = ELFFile(io.BytesIO(path.read_bytes()))
    symbols = {s.name: s["st_value"] for s in elf.get_section_by_name(".dynsym").iter_symbols()}
    text, rodata = (elf.get_section_by_name(name) for name in (".text", ".rodata"))
    code, descriptors = text.data(), rodata.data()
    starts = sorted((at - text["sh_addr"], n) for n, at in symbols.items() if f"{n}.kd" in symbols)
    found = {}
    for (start, name), (end, _) in itertools.pairwise([*starts, (len(code), "")]):
        at = symbols[f"{name}.kd"] - rodata["sh_addr"]
        instructions = code[start : code.rindex(_END_OF_PROGRAM, start, end)]
        found[name] = instructions, descriptors[at : at + 16], descriptors[at + 24 : at + 64]
    return found


def launches(sandbox, scratch, **env):
    """What the sandbox's real rocBLAS asks of a fake HIP runtime, for 864 products."""
    glibc = scratch / "glibc/usr/lib/x86_64-linux-gnu"
    if not glibc.exists():
        real.current(scratch / "glibc", "trixie", "libc6", "libgcc-s1", "libstdc++6")
    flags = ["-rdynamic", "-D__HIP_PLATFORM_AMD__", f"-I{sandbox}/include"]
    run("gcc", *flags, ROOT / "tests/rocm/gemm_on_fake_hip.c", "-o", scratch / "gemm")
    problems = itertools.product(("NN", "NT", "TN", "TT"), _SIZES, _SIZES, _SIZES)
    start = [glibc / "ld-linux-x86-64.so.2", "--library-path", glibc, scratch / "gemm"]
    arguments = [sandbox / "lib/librocblas.so.0", "gfx1030", *itertools.chain(*problems)]
    return run(*start, *arguments, env=env).stdout.splitlines()


def check(ours, sandbox, debians_rocm, scratch):
    """`sandbox` has the folder `ours`, and `debians_rocm` has Debian's in the same place."""
    theirs = debians_rocm / "lib/rocblas/library"
    expected = [
        each["name"]
        for each in decoded(theirs / "TensileLibrary.dat")["solutions"]
        if each["problemType"]["aType"] == "Float"
        and ("_ISA1030_" in each["name"] or "_ISA000_" in each["name"])
    ]
    names = names_in_index(ours)
    assert len(names) > 1800 and set(names) == set(expected)
    assert kernels_by_gpu(ours) == {"gfx1030": {*names, "Cijk_S", "Cijk_S_GB"}}

    assembled = {k: v for path in ours.glob("*.co") for k, v in machine_code(path).items()}
    debians = machine_code(theirs / "TensileLibrary_gfx1030.co")
    assert assembled.keys() == {name for name in names if "_ISA1030_" in name}
    assert [name for name, code in assembled.items() if code != debians[name]] == []

    asked = launches(sandbox, scratch)
    assert asked.count("status 0") == 4 * len(_SIZES) ** 3
    assert len({line.split()[1] for line in asked if line.startswith("launch")}) > 50
    assert asked == launches(sandbox, scratch, ROCBLAS_TENSILE_LIBPATH=os.fspath(theirs))
