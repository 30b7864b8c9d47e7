import json
import os

import pytest

from gpu_sandbox.model import graph
from gpu_sandbox.model.needs import oldest_glibc
from gpu_sandbox.model.sandbox import Sandbox
from gpu_sandbox.report import why
from tests.reports import toy
from tests.support import cli


@pytest.fixture
def sandbox(tmp_path):
    return toy.write(tmp_path / "sandbox")


def edges(report):
    return {(e["source"], e["target"]): (e["kind"], e["found"]) for e in report["edges"]}


def test_json(sandbox):
    report = json.loads(cli("show", sandbox, "--json").stdout)
    on_disk = sum(p.stat().st_size for p in sandbox.glob("*/**/*") if p.is_file())
    assert report["size"] == on_disk == sum(each["size"] for each in report["components"])
    assert report["host_libraries"] == ["libc.so.6"] and report["glibc"].startswith("2.")
    plugin = "lib/libpjrt_cuda.so"
    assert (
        edges(report).items()
        >= {
            (plugin, "lib/libzmlxcuda.so.0"): ("needed", "sandbox"),
            (plugin, "lib/libcudart.so.13"): ("dlopen", "sandbox"),
            (plugin, "lib/libcublas.so.13"): ("optional", "sandbox"),
            (plugin, "libcudnn"): ("optional", "absent"),
            (plugin, "bin/ptxas"): ("uses", "sandbox"),
            (plugin, "libc.so.6"): ("needed", "host"),
        }.items()
    )


def test_text(sandbox):
    lines = cli("show", sandbox).stdout.splitlines()
    assert lines[0].startswith("cuda 13.0 for x86_64: ") and lines[0].endswith(" in 15 files")
    assert lines[3].split()[:3] == ["libcublas", "13.1", "3"]
    start = lines.index("├── libcublas.so.13  (dlopen, optional)")
    assert lines[start + 1 : start + 4] == [
        "│   └── libcublasLt.so.13 ...",
        "├── libcublasLt.so.13  (dlopen, optional)",
        "│   └── libnvrtc  (dlopen, optional, absent)",
    ]


def test_a_terminal_with_only_ascii(sandbox):
    text = cli("show", sandbox, env={**os.environ, "PYTHONIOENCODING": "ascii"}).stdout
    assert "|-- libzmlxcuda.so.0" in text


def test_with_no_manifest_names_tell_the_components(sandbox):
    listed = json.loads(cli("show", sandbox, "--json").stdout)
    (sandbox / "manifest.json").unlink()
    guessed = json.loads(cli("show", sandbox, "--json").stdout)
    assert edges(guessed) == edges(listed)
    owners = {f["path"]: each["name"] for each in guessed["components"] for f in each["files"]}
    assert owners["lib/libcublasLt.so.13"] == "libcublas" and owners["bin/ptxas"] == "cuda_nvcc"
    assert owners["include/cuda.h"] == "other"


def test_a_cycle_that_nothing_loads(tmp_path):
    ring = {"lib/liba.so": toy.library("liba.so", "libb.so", "libgone.so")}
    ring["lib/libb.so"] = toy.library("libb.so", "liba.so")
    text = cli("show", toy.write(tmp_path, toy.parts() | {"extra": ("1", ring)})).stdout
    assert "\nliba.so\n├── libb.so\n│   └── liba.so ...\n└── libgone.so  (absent)\n" in text


def test_with_no_plugin_the_tree_starts_at_what_nothing_loads(tmp_path):
    chain = {
        "lib/liba.so": toy.library("liba.so"),
        "lib/libb.so": toy.library("libb.so", "liba.so"),
    }
    toy.write(tmp_path / "s", {"part": ("1", chain)}, runtime="rocm")
    text = cli("show", tmp_path / "s", "--picture", tmp_path / "a.svg").stdout
    assert "\n\nlibb.so\n└── liba.so\n\n" in text


def test_why(sandbox):
    lines = [
        " ".join(x.split()) for x in cli("show", sandbox, "--why", "cublasLt").stdout.splitlines()
    ]
    assert lines[0].endswith("is a library of libcublas.")
    assert lines[1:] == [
        "component libcublas 13.1",
        "needed for matrix products",
        "from the plugin lib/libpjrt_cuda.so may open lib/libcublasLt.so.13",
        "also lib/libcublas.so.13 needs lib/libcublasLt.so.13",
    ]


def test_why_a_data_file(tmp_path):
    parts = toy.parts()
    parts["libcublas"][1]["lib/kernels/a.dat"] = b""
    report = cli("show", toy.write(tmp_path, parts), "--why", "a.dat", "--json").stdout
    (reason,) = json.loads(report)["files"]
    assert reason["purpose"] == "data that libcublas reads"
    assert [edge["target"] for edge in reason["chain"]] == ["lib/libcublas.so.13"]


@pytest.mark.parametrize(
    "name",
    [
        "./lib/libcudart.so.13",
        "libcudart.so.13",
        "libcudart.so",
        "CUDART",
        "cuda_cudart",
        "sandbox/lib/libcudart.so.13",
        "{}/lib/libcudart.so.13",
    ],
)
def test_ways_to_name_a_file(sandbox, monkeypatch, name):
    monkeypatch.chdir(sandbox.parent)
    assert why.find(Sandbox(sandbox), name.format(sandbox)) == ["lib/libcudart.so.13"]


def test_refusals(sandbox, tmp_path):
    assert "Did you mean ptxas?" in toy.refusal("show", sandbox, "--why", "ptxs")
    assert "is not a sandbox" in toy.refusal("show", tmp_path)
    assert "must end in .svg" in toy.refusal("show", sandbox, "--picture", tmp_path / "a.png")
    (sandbox / "lib/libcudart.so.13").write_bytes(toy.library("libcudart.so.13")[:900])
    assert "libcudart.so.13: " in toy.refusal("show", sandbox)


@pytest.mark.real
def test_the_real_sandbox(real_sandbox):
    sandbox = Sandbox(real_sandbox)
    loads = graph.build(sandbox)
    assert (
        oldest_glibc(sandbox)
        == json.loads(cli("verify", real_sandbox, "--json").stdout)["needs"]["glibc"]
    )
    (reason,) = why.explain(sandbox, loads, ["lib/libz.so.1"])
    assert reason.required_by == ["cudnn"] and "cudnn" in reason.chain[-1].source
