"""Targets and bundles, judged against Clang's own tools."""

import hashlib
import re
import struct
import zipfile
import zlib

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.vendors.rocm import code_object
from gpu_sandbox.vendors.rocm.prune import prune
from gpu_sandbox.vendors.rocm.targets import names, parse_list
from tests.rocm import builders, real
from tests.rocm.builders import BUNDLER, HOST, bundled, compiled, entry, listing, put, unbundled
from tests.support import cli, run

pytestmark = pytest.mark.slow

GPUS = ["gfx90a:xnack+", "gfx90a:xnack-", "gfx942", "gfx1100"]


def listed(path):
    return sorted(run(BUNDLER, "--list", "--type=o", f"--input={path}").stdout.split())


def targets_of(path):
    return names(code_object.identify(path).targets)


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    folder = tmp_path_factory.mktemp("objects")
    return {gpu: compiled(folder / f"{number}.co", gpu) for number, gpu in enumerate(GPUS)}


def packed(plain, version, method):
    """Other versions of the compressed format than the one that this Clang writes."""
    data = zstandard.compress(plain) if method else zlib.compress(plain)
    sizes = {
        1: struct.pack("<I", len(plain)),
        2: struct.pack("<II", 24 + len(data), len(plain)),
        3: struct.pack("<QQ", 32 + len(data), len(plain)),
    }[version]
    return (
        b"CCOB"
        + struct.pack("<HH", version, method)
        + sizes
        + hashlib.md5(plain).digest()[:8]
        + data
    )


def test_every_processor_that_clang_knows_is_read_from_the_header(tmp_path):
    cpus = run(
        "clang-19", "--target=amdgcn-amd-amdhsa", "-nogpulib", "--print-supported-cpus"
    ).stderr
    processors = re.findall(r"gfx[\w-]+", cpus)
    assert len(processors) > 45
    for name in [*processors, "gfx90a:sramecc+:xnack-", "gfx906:sramecc-"]:
        flags = ["-mcode-object-version=6"] if "generic" in name else []
        path = compiled(tmp_path / "code", name, *flags, link=False)
        assert targets_of(path) == [name]


@pytest.mark.parametrize("name", builders.MACHINES)
def test_processors_that_are_newer_than_this_clang_are_read_too(tmp_path, name):
    assert targets_of(put(tmp_path / "code", builders.code_object(name))) == [name]


def test_a_processor_newer_than_the_table_is_read_from_the_notes(tmp_path, objects):
    data = bytearray(objects["gfx1100"].read_bytes().replace(b"--gfx1100", b"--gfx1390"))
    data[48] = 0xF0
    assert targets_of(put(tmp_path / "new.co", bytes(data))) == ["gfx1390"]


def test_code_that_names_no_target_is_kept(tmp_path):
    data = bytearray(builders.code_object("gfx906"))
    data[48] = 0
    put(tmp_path / "in/old.co", bytes(data))
    put(tmp_path / "in/new.co", builders.code_object("gfx942"))
    report = prune(tmp_path / "in", tmp_path / "out", parse_list(["gfx942"]))
    assert listing(tmp_path / "out") == ["new.co", "old.co"]
    assert "does not say which GPU" in report.notes[0]


@pytest.mark.parametrize("flags", [[], ["--compress"], ["--compress", "--bundle-align=4096"]])
@pytest.mark.parametrize(
    ("wanted", "kept"),
    [("gfx90a", GPUS[:2]), ("gfx90a:xnack-,gfx1100", GPUS[1::2]), (",".join(GPUS), GPUS)],
)
def test_clang_lists_and_unpacks_a_pruned_bundle(tmp_path, objects, flags, wanted, kept):
    source = bundled(tmp_path / "in/kernels", objects, *flags)
    assert sorted([HOST, *map(entry, targets_of(source))]) == listed(source)

    prune(source.parent, tmp_path / "out", parse_list([wanted]))
    result = tmp_path / "out/kernels"
    assert listed(result) == sorted([HOST, *map(entry, kept)])
    assert result.read_bytes()[:8] == source.read_bytes()[:8]
    for gpu in kept:
        assert unbundled(result, gpu) == objects[gpu].read_bytes()
    found = code_object.identify(result)
    assert [kernels for _, kernels in code_object.kernels(found)] == [{"answer"}] * len(kept)
    assert len(flags) < 2 or all(each.offset % 4096 == 0 for each in found.bundle.entries)


@pytest.mark.parametrize("method", [0, 1], ids=["zlib", "zstd"])
@pytest.mark.parametrize("version", [1, 2, 3])
def test_each_compressed_format_is_kept(tmp_path, objects, version, method):
    plain = bundled(tmp_path / "plain/b", objects)
    put(tmp_path / "in/b", packed(plain.read_bytes(), version, method))
    for name in ("plain", "in"):
        prune(tmp_path / name, tmp_path / f"{name}.out", parse_list(["gfx942"]))
    result, expected = (tmp_path / "in.out/b").read_bytes(), (tmp_path / "plain.out/b").read_bytes()
    start = {1: 20, 2: 24, 3: 32}[version]
    assert (zstandard.decompress if method else zlib.decompress)(result[start:]) == expected
    assert result[start - 8 : start] == hashlib.md5(expected).digest()[:8]
    sizes = struct.unpack({1: "<I", 2: "<II", 3: "<QQ"}[version], result[8 : start - 8])
    assert sizes == (len(result), len(expected))[-len(sizes) :]
    if version < 3:  # Clang 20 brought version 3.
        assert listed(tmp_path / "in.out/b") == sorted([HOST, entry("gfx942")])


def test_a_bundle_of_other_gpus_goes_and_a_chain_of_bundles_stays(tmp_path, objects):
    first = bundled(tmp_path / "in/other", {"gfx942": objects["gfx942"]}, "--compress")
    second = bundled(tmp_path / "in/wanted", objects, "--compress")
    chain = put(tmp_path / "in/chain", first.read_bytes() + bytes(9) + second.read_bytes())
    report = prune(tmp_path / "in", tmp_path / "out", parse_list(["gfx1100"]))
    assert listing(tmp_path / "out") == ["chain", "wanted"]
    assert (tmp_path / "out/chain").read_bytes() == chain.read_bytes()
    assert report.notes == ["chain: kept whole, since more data follows its first bundle"]


def test_a_bundle_that_claims_to_be_huge_is_refused_at_once(tmp_path):
    path = put(tmp_path / "b", b"CCOB" + struct.pack("<HHQQ8x", 3, 1, 32, 1 << 60))
    with pytest.raises(GpuSandboxError, match="unpacks to more than 16"):
        code_object.identify(path)


@pytest.fixture(scope="module")
def samples(tmp_path_factory, objects):
    plain = bundled(tmp_path_factory.mktemp("samples") / "b", objects).read_bytes()
    return [builders.code_object("gfx942"), plain, packed(plain, 2, 0), packed(plain, 3, 1)]


@settings(max_examples=300)
@given(data=st.data())
def test_damage_gives_an_answer_or_a_message(tmp_path, samples, data):
    sample = bytearray(data.draw(st.sampled_from(samples)))
    for _ in range(data.draw(st.integers(0, 3))):
        sample[data.draw(st.integers(0, 330))] = data.draw(st.integers(0, 255))
    path = put(tmp_path / "file", bytes(sample[: data.draw(st.none() | st.integers(0, 400))]))
    try:
        found = code_object.identify(path)
        assert found is None or len(list(code_object.kernels(found))) <= len(found.targets)
    except GpuSandboxError as error:
        assert error.subject == str(path)


def test_aiter_keeps_exactly_the_objects_that_readelf_says_are_for_the_gpu(tmp_path):
    with zipfile.ZipFile(real.wheel("amd-aiter", "0.1.7.post2.dev18")) as wheel:
        code = [name for name in wheel.namelist() if name.endswith((".co", ".hsaco"))]
        others = [name for name in wheel.namelist() if name.endswith((".csv", ".cmake"))]
        wheel.extractall(tmp_path / "in", code + others)
    headers = run("readelf", "--file-header", *code, cwd=tmp_path / "in").stdout
    machines = [int(flags, 16) & 0xFF for flags in re.findall(r"Flags: +(\w+)", headers)]
    for_gfx942 = [name for name, each in zip(code, machines, strict=True) if each == 0x4C]
    assert len(code) > 2500 > len(for_gfx942) > 1000

    result = cli("prune", tmp_path / "in", "--out", tmp_path / "out", "--gpu-targets", "gfx942")
    assert listing(tmp_path / "out") == sorted(for_gfx942 + others)
    assert "found      gfx942, gfx950\n" in result.stdout
    assert "relocated" not in result.stdout  # Its CMake files are sources, not an installation.
