import json

import pytest

from gpu_sandbox.report import diff
from tests.reports import toy
from tests.support import cli


@pytest.fixture
def new(tmp_path):
    return toy.write(tmp_path / "new")


def changes(old, new):
    difference = diff.compare(diff.load(old), diff.load(new))
    return {
        each.name: (each.change, [(f.change, f.new_path or f.old_path) for f in each.files])
        for each in difference.components
    }


def test_a_new_soname_reads_as_an_upgrade(new, tmp_path):
    old = toy.write(tmp_path / "old", toy.parts(12), runtime_version="12.9")
    lines = [" ".join(line.split()) for line in cli("diff", old, new).stdout.splitlines()]
    assert lines[0] == "runtime version: 12.9 -> 13.0"
    assert "upgraded libcublas 12.1 -> 13.1 +10.0 kB" in lines
    assert "upgraded lib/libcublas.so.12 -> lib/libcublas.so.13" in lines
    assert "unchanged: cuda_crt, cuda_nvcc, gpu_sandbox, libpjrt_cuda" in lines
    assert changes(new, old)["cuda_cudart"] == (
        "downgraded",
        [("downgraded", "lib/libcudart.so.12")],
    )


def test_equal_sandboxes_and_exit_codes(new, tmp_path):
    same = toy.write(tmp_path / "same")
    assert cli("diff", new, same, "--exit-code").stdout == "The sandboxes are the same.\n"
    (same / "include/cuda.h").write_text("/*")  # The size and the manifest stay as they were.
    result = cli("diff", new, same, "--exit-code", "--json", check=False)
    assert result.returncode == 1 and not json.loads(result.stdout)["identical"]
    expected = {"cuda_cudart": ("changed", [("changed", "include/cuda.h")])}
    assert changes(new, same) == changes(new / "manifest.json", same) == expected


def test_manifests_alone_say_the_same(new, tmp_path):
    old = toy.write(tmp_path / "old", toy.parts(12))
    assert changes(old / "manifest.json", new / "manifest.json") == changes(old, new) != {}


def test_components_that_come_and_go(new, tmp_path):
    parts = toy.parts()
    parts["crt"] = parts.pop("cuda_crt")
    assert changes(toy.write(tmp_path / "old", parts), new) == {
        "crt": ("removed", [("removed", "licenses/crt/LICENSE")]),
        "cuda_crt": (
            "added",
            [("moved", "include/crt/host_config.h"), ("added", "licenses/cuda_crt/LICENSE")],
        ),
    }


@pytest.mark.parametrize(
    ("lower", "higher"), [("9.9", "9.10"), ("1.0rc1", "1.0"), ("1.0", "1.0.1"), ("5.7-3", "5.7-10")]
)
def test_order_of_versions(tmp_path, lower, higher):
    old, new = (toy.write(tmp_path / v, {"part": (v, {})}) for v in (lower, higher))
    assert changes(old, new) == {"part": ("upgraded", [])}


def test_a_version_before_the_suffix_is_paired_but_data_files_are_not(tmp_path):
    old, new = (
        toy.write(tmp_path / n, {"llvm": (n, {f"lib/libLLVM-{n}.so.1": b"", f"lib/gfx-{n}": b""})})
        for n in ("9", "17")
    )
    assert changes(old, new)["llvm"][1] == [
        ("added", "lib/gfx-17"),
        ("removed", "lib/gfx-9"),
        ("upgraded", "lib/libLLVM-17.so.1"),
    ]


def test_a_package_that_changed_under_the_same_component_version(new, tmp_path):
    document = json.loads((new / "manifest.json").read_text())
    document["components"]["cuda_nvcc"]["packages"][0]["version"] = "12.0"
    (tmp_path / "old.json").write_text(json.dumps(document))
    assert "Toy_cuda_nvcc 12.0 -> 13.0" in cli("diff", tmp_path / "old.json", new).stdout


def test_many_data_files_are_summed_up(new, tmp_path):
    data = {f"lib/kernels/gfx{n}.dat": bytes(n) for n in range(50)}
    other = toy.write(tmp_path / "other", toy.parts() | {"kernels": ("1", data)})
    text = cli("diff", new, other).stdout
    assert "gfx49.dat" in text and "gfx7.dat" not in text and "and 39 smaller files" in text
    assert "gfx7.dat" in cli("diff", new, other, "--all").stdout


def test_a_new_demand_on_the_host(new, tmp_path):
    linked = ("0.11.2", {"lib/libpjrt_cuda.so": toy.library("libpjrt_cuda.so", "libcuda.so.1")})
    other = toy.write(tmp_path / "other", toy.parts() | {"libpjrt_cuda": linked})
    assert cli("diff", new, other).stdout.startswith("host libraries: +libcuda.so.1\n")


def test_refusals(new, tmp_path):
    assert "gone: does not exist" in toy.refusal("diff", new, tmp_path / "gone")
    assert "is not valid JSON" in toy.refusal("diff", new / "bin/ptxas", new)
