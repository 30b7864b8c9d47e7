"""From a traced run to a smaller sandbox that still runs it."""

import json
import shutil
import sys

import pytest

from gpu_sandbox.model import manifest
from tests.outputs.faults import contents
from tests.outputs.test_strip import SOURCE
from tests.reports.toy import refusal
from tests.support import cli, compile_c, run, shared_library, toy_cuda

pytestmark = pytest.mark.slow

PLUGIN, SPARSE, NCCL = "lib/libpjrt_cuda.so", "lib/libcusparse.so.12", "lib/libnccl.so.2"


def load(sandbox, name, *flags, then="", **options):
    """Load a library by name, under the sandbox's own launcher."""
    code = "import ctypes, sys; ctypes.CDLL(sys.argv[1])" + then
    words = sandbox / "bin/gpu-sandbox-run", "--seal", "process", *flags, "--"
    return run(*words, sys.executable, "-S", "-c", code, name, **options)


def trim(sandbox, out, text, *flags):
    out.with_name("trace").write_bytes(text.encode())
    result = cli("trim", sandbox, "--trace", out.with_name("trace"), "--out", out, "--json", *flags)
    return json.loads(result.stdout)


def vendor_files(sandbox):
    files = manifest.read_file(sandbox / manifest.NAME).files
    return sorted(path for path in files if files[path].component != "gpu_sandbox")


@pytest.fixture(scope="module")
def trimmed(full_sandbox, tmp_path_factory):
    """Cut to two traced runs: one calls cuSPARSE, and one looks up the CUDA runtime's variable."""
    folder = tmp_path_factory.mktemp("trimmed")
    load(full_sandbox, "libcusparse.so.12", "--trace", folder / "a", then=".sparse()")
    load(full_sandbox, "libcudart.so.13", "--trace", folder / "b", then=".cudaFree")
    said = cli("trim", full_sandbox, "--trace", folder / "a", folder / "b", "-o", folder / "out")
    assert f"Wrote {folder / 'out'}: " in said.stdout
    return folder / "out"


def test_the_traced_files_stay_as_they_are_and_the_result_verifies(full_sandbox, trimmed):
    assert vendor_files(trimmed) == [
        "lib/libcudart.so.13",
        SPARSE,
        "lib/libnvJitLink.so.13",
        "licenses/cuda_cudart/License.txt",
        "licenses/libcusparse/License.txt",
        "licenses/libnvjitlink/License.txt",
    ]
    before, after = contents(full_sandbox), contents(trimmed)
    changed = {path for path in after if after[path] != before[path]}
    assert changed == {"manifest.json", "lib/gpu_sandbox.policy"}
    assert set(manifest.read_file(trimmed / manifest.NAME).trimmed) == before.keys() - after.keys()
    assert "complete" in cli("verify", "--hashes", trimmed).stdout


def test_a_request_for_a_cut_library_says_that_it_was_trimmed(trimmed):
    load(trimmed, "libcusparse.so.12")
    failed = load(trimmed, "libnccl.so.2", code=1)
    assert "was trimmed" in failed.stderr and "--trace" in failed.stderr


def test_what_a_file_needs_comes_with_it(full_sandbox, tmp_path):
    text = f"\ufeff# gpu-sandbox trace 1\r\n\r\n {SPARSE} \r\n\ufeff{PLUGIN}"
    report = trim(full_sandbox, tmp_path / "out", text)
    assert {"lib/libnvJitLink.so.13", "bin/ptxas", PLUGIN} <= set(report["kept"])
    assert NCCL in report["trimmed"] and report["bytes_after"] < report["bytes_before"]


def test_files_are_copied_unless_link_is_passed(trimmed, tmp_path):
    (tmp_path / "trace").write_text("lib/libcudart.so.13\n")
    for flags in ([], ["--link"]):
        out = tmp_path / f"out{len(flags)}"
        cli("trim", trimmed, "--trace", tmp_path / "trace", "--out", out, *flags)
        assert (out / "lib/libcudart.so.13").samefile(trimmed / "lib/libcudart.so.13") == bool(
            flags
        )


def test_a_second_trim_remembers_the_first(trimmed, tmp_path):
    assert {NCCL, SPARSE} <= set(trim(trimmed, tmp_path / "out", "lib/libcudart.so.13")["trimmed"])


def test_only_the_plugin_is_stripped(toy, store, tmp_path):
    built = compile_c(tmp_path / "plugin.so", toy_cuda.PLUGIN + SOURCE, "-shared", "-fPIC")
    nccl = shared_library(tmp_path / "libnccl.so.2", SOURCE)
    full, out = tmp_path / "full", tmp_path / "out"
    sources = "--from", toy.wheels, "--plugin", built, "--source", f"nccl={nccl}"
    cli("assemble", "--lock", toy.lock, *sources, "--components", "nccl", "--out", full)
    trim(full, out, f"{PLUGIN}\n{NCCL}", "--no-strip")
    assert (out / PLUGIN).read_bytes() == (full / PLUGIN).read_bytes()
    trim(full, out, f"{PLUGIN}\n{NCCL}")
    assert (out / PLUGIN).stat().st_size < (full / PLUGIN).stat().st_size - 190_000
    assert (out / NCCL).read_bytes() == nccl.read_bytes()
    assert manifest.read_file(out / manifest.NAME).files[PLUGIN].edits["strip"]
    assert "complete" in cli("verify", "--hashes", out).stdout
    load(out, out / PLUGIN)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (NCCL, "line 1 names lib/libnccl.so.2, which was already trimmed"),
        (f"{SPARSE}\n../lib/x", "line 2 names '../lib/x', which is not a file of"),
        ("# gpu-sandbox trace 1\nbin/gpu-sandbox-run", "names no file of the GPU runtime"),
        (f"# gpu-sandbox trace 1\n# incomplete\n{SPARSE}", "lacks some files"),
        (f"# gpu-sandbox trace 3\n{SPARSE}", "has format version 3"),
    ],
)
def test_a_trace_that_does_not_fit(trimmed, tmp_path, text, message):
    (tmp_path / "trace").write_text(text)
    said = refusal("trim", trimmed, "--trace", "trace", "--out", "out", cwd=tmp_path)
    assert f"trace: {message}" in said
    assert list(contents(tmp_path)) == ["trace"]


def test_the_source_is_never_the_output(trimmed, tmp_path):
    copy = shutil.copytree(trimmed, tmp_path / "copy")
    assert "inside the sandbox" in refusal("trim", copy, "--trace", trimmed / "../a", "-o", copy)


def test_the_runtime_layer_alone_is_a_sandbox_with_its_launcher(full_sandbox, tmp_path):
    cli("pack", full_sandbox, "--roles", "runtime", "--prefix", "in", "--out", tmp_path / "a.tar")
    run("tar", "-xf", "a.tar", cwd=tmp_path)
    assert not (tmp_path / "in/bin/ptxas").exists()
    assert "complete" in cli("verify", "--hashes", tmp_path / "in").stdout
    load(tmp_path / "in", "libnccl.so.2")
