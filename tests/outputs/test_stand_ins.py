"""Which libraries `trim` replaces with stand-ins, and what the reports say of them."""

import json
import sys

import pytest

from gpu_sandbox.model import graph, manifest
from gpu_sandbox.model.sandbox import Sandbox
from gpu_sandbox.ship import stand_ins
from tests.native import kit
from tests.outputs.faults import contents
from tests.outputs.test_trim import NCCL, PLUGIN, SPARSE, load, trim
from tests.reports.toy import refusal
from tests.shipping.test_sbom import validated
from tests.support import cli, run, shared_library

pytestmark = pytest.mark.slow

JITLINK = "lib/libnvJitLink.so.13"


@pytest.fixture(scope="module")
def small(full_sandbox, tmp_path_factory):
    """cuSPARSE is only loaded, and nvJitLink, which it links to, is called."""
    folder = tmp_path_factory.mktemp("stand_ins")
    load(full_sandbox, "libcusparse.so.12", "--trace", folder / "trace", then=".link_it()")
    said = cli("trim", full_sandbox, "--trace", folder / "trace", "-o", folder / "out").stdout
    assert said.endswith("Stand-ins: libcusparse.so.12\n")
    return folder / "out"


def test_the_traced_job_runs_and_another_is_told_how_to_trace(full_sandbox, small):
    assert (small / JITLINK).read_bytes() == (full_sandbox / JITLINK).read_bytes()
    assert not load(small, "libcusparse.so.12", then=".link_it()").stderr
    assert load(small, "libcusparse.so.12", then=".sparse()", code=127).stderr == (
        "gpu-sandbox: sparse was called, but libcusparse.so.12 was trimmed to a stand-in. Trace this"
        " job in the full sandbox with `gpu-sandbox run --trace FILE SANDBOX -- COMMAND`, and trim"
        " again.\n"
    )


def test_every_report_names_it(full_sandbox, small):
    assert manifest.read_file(small / manifest.NAME).files[SPARSE].edits == {"stand_in": True}
    assert (
        f"Stand-ins, which stop a program that calls them:\n  {SPARSE}\n"
        in cli("verify", "--hashes", small).stdout
    )
    assert "libcusparse.so.12  (stand-in)" in cli("show", small).stdout
    assert f"{SPARSE} (a stand-in)" in cli("doctor", small, check=False).stdout
    assert "is a stand-in for" in cli("show", small, "--why", "cusparse").stdout
    assert f"{SPARSE} -> {SPARSE} (stand-in)" in cli("diff", full_sandbox, small).stdout
    assert (
        f"{SPARSE} (stand-in) -> {SPARSE} "
        in cli("diff", small / manifest.NAME, full_sandbox).stdout
    )
    for command in ("verify", "show"):
        assert json.loads(cli(command, "--json", small).stdout)["stand_ins"] == [SPARSE]
    bill = {each["name"]: each for each in validated(cli("sbom", small).stdout)["components"]}
    assert bill.keys() == {"gpu_sandbox", "nvidia-nvjitlink"}
    [file] = (each for each in bill["gpu_sandbox"]["components"] if each["name"] == SPARSE)
    assert file["description"].startswith("A stand-in for a library of libcusparse 13.0.1")


def test_trimming_gives_the_same_bytes_again(full_sandbox, small, tmp_path):
    for source in (full_sandbox, small):
        cli("trim", source, "--trace", small.with_name("trace"), "-o", tmp_path / "again")
        assert contents(tmp_path / "again") == contents(small)


def test_the_trace_of_a_stopped_job_cures_it(full_sandbox, small, tmp_path):
    load(small, "libcusparse.so.12", "--trace", tmp_path / "more", then=".sparse()", code=127)
    words = "--trace", small.with_name("trace"), tmp_path / "more", "-o", tmp_path / "out"
    assert "Trim the full sandbox instead" in refusal("trim", small, *words)
    cli("trim", full_sandbox, *words)
    load(tmp_path / "out", "libcusparse.so.12", then=".sparse()")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"# gpu-sandbox trace 1\n{SPARSE}\n{JITLINK}", []),
        (f"uncalled {SPARSE}", [SPARSE, JITLINK]),
        (f"uncalled  {SPARSE} \r\n{SPARSE}\r\nuncalled {NCCL}", [NCCL]),
        (f"uncalled {PLUGIN}\nuncalled bin/ptxas", []),
    ],
)
def test_what_a_trace_comes_to(full_sandbox, tmp_path, text, expected):
    assert trim(full_sandbox, tmp_path / "out", text)["stand_ins"] == expected


def test_a_library_whose_loading_may_matter_stays_whole(tmp_path):
    box = kit.Sandbox(tmp_path)
    box.add("libcudnn.so.9"), box.add("libcudnn_graph.so.9"), box.add("libz.so.1")
    box.add("libcudnn_engines_new.so.9", needs=["libcudnn_graph.so.9"])
    box.add("libcudnn_heuristic.so.9"), box.add("libown.so"), box.add("libcufft.so.12")
    sandbox = Sandbox(box.root)

    def replaced(*used):
        uncalled = sandbox.files.keys() - set(used)
        return stand_ins.choose(sandbox, graph.build(sandbox), uncalled, used)

    assert replaced("lib/libcudnn.so.9") == {"lib/libcufft.so.12"}
    assert replaced("lib/libcufft.so.12") == {path for path in sandbox.files if "cudnn" in path}


def test_a_stray_function_of_the_standard_library_is_left_to_the_host(tmp_path):
    box = kit.Sandbox(tmp_path)
    shared_library(
        box.lib / "libcufile.so.0", "void _ZSt20__throw_length_errorPKc(void) {} void f(void) {}"
    )
    (tmp_path / "new.so").write_bytes(stand_ins.build(Sandbox(box.root), "lib/libcufile.so.0"))
    script = "import ctypes; it = ctypes.CDLL('./new.so'); print(hasattr(it, 'f'), hasattr(it, '_ZSt20__throw_length_errorPKc'))"
    assert run(sys.executable, "-c", script, cwd=tmp_path).stdout == "True False\n"
