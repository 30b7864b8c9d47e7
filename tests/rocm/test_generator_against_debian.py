"""Single-precision GEMM for gfx1030, beside what Debian built. It takes eight minutes and 3 GB."""

import io
import itertools
import re
import shutil

import pytest
from elftools.elf.elffile import ELFFile

from benchmarks import tensile_actions
from gpu_sandbox.packages import deb_lock
from scripts.rocm_lock import SHIPPED
from tests.rocm import real
from tests.rocm.builders import decoded
from tests.rocm.generated import kernels_by_gpu, launches, names_in_index

pytestmark = pytest.mark.wide

_END_OF_PROGRAM = b"\0\0\x81\xbf"  # s_endpgm. Only padding follows the last.
_SIZES = (1, 31, 64, 500, 1024, 4096)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sgemm")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def ours(scratch):
    """Of the files that tests/bazel/test_tensile.py sees `data_types = ["f32"]` choose."""
    root = scratch / "root"
    logic = tensile_actions.install(root, real.DOWNLOADS).logic
    files = [name for name, each in logic.items() if each in (("gfx1030", 0), ("fallback", 0))]
    assert len(files) == 16
    tensile_actions.build(root, ["gfx1030"], [root / "logic" / f for f in files], scratch / "ours")
    return scratch / "ours"


@pytest.fixture(scope="module")
def debians(scratch):
    names = (each.name for each in deb_lock.read(SHIPPED).packages)
    (folder,) = real.locked(scratch / "debian", *names).glob("usr/lib/*/rocblas/*/library")
    return folder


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


def test_the_names_are_debians(ours, debians):
    """Debian's index is for ten GPUs. It keeps solutions that no table leads to, as ours does."""
    index = decoded(debians / "TensileLibrary.dat")
    single = {
        each["index"]: each["name"]
        for each in index["solutions"]
        if each["problemType"]["aType"] == "Float"
    }
    *rows, fallback = index["library"]["rows"]
    tables = str([fallback, *(row for row in rows if "gfx1030" in str(row["predicate"]))])
    reached = {int(number) for number in re.findall(r"'index': (\d+), 'speed'", tables)}
    expected = {name for n, name in single.items() if n in reached or "_ISA1030_" in name}
    names = set(names_in_index(ours))
    assert len(expected) > 1500 and names == expected
    assert kernels_by_gpu(ours) == {"gfx1030": {*names, "Cijk_S", "Cijk_S_GB"}}


def test_the_assembly_kernels_have_debians_machine_code(ours, debians):
    assembled = {k: v for path in ours.glob("*.co") for k, v in machine_code(path).items()}
    expected = machine_code(debians / "TensileLibrary_gfx1030.co")
    assert assembled.keys() == {name for name in names_in_index(ours) if "_ISA1030_" in name}
    assert [name for name, code in assembled.items() if code != expected[name]] == []


def test_the_real_rocblas_asks_a_fake_hip_for_the_same_launches(ours, debians, scratch):
    problems = [*itertools.product(("NN", "NT", "TN", "TT"), _SIZES, _SIZES, _SIZES)]
    lib, include = debians.parents[2], scratch / "debian/usr/include"
    asked, expected = (
        launches(lib, include, problems, scratch, ROCBLAS_TENSILE_LIBPATH=str(folder))
        for folder in (ours, debians)
    )
    assert asked.count("status 0") == len(problems)
    assert len({line.split()[1] for line in asked if line.startswith("launch")}) > 50
    assert asked == expected
