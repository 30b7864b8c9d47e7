import gzip
import io
import json
import os
import random
import resource
import shutil
import tarfile

import pytest

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.model import manifest
from gpu_sandbox.model.sandbox import Sandbox
from gpu_sandbox.ship import pack
from gpu_sandbox.ship.compress import write_compressed
from gpu_sandbox.ship.tar import Member, tar_chunks
from tests.reports import toy
from tests.support import cli, run

pytestmark = pytest.mark.slow


@pytest.fixture
def sandbox(tmp_path):
    return toy.write(tmp_path / "sandbox")


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def unpack(into, *tars):
    """Stack layers with the system's tar and decompressors; return the sandbox's folder."""
    into.mkdir()
    for tar in tars:
        assert not run("tar", "-xf", tar, "-C", into).stderr
    return into / pack.PREFIX


def split(sandbox, output, *options):
    report = json.loads(cli("pack", sandbox, "-o", output, "--json", *options).stdout)
    assert json.loads((output / "layers.json").read_text()) == report
    return {layer["name"]: output / layer["file"] for layer in report["layers"]}


@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz", "a.tgz", "a.tar.zst"])
def test_unpacking_gives_the_sandbox(tmp_path, name):
    odd = {f"lib/data/{'long' * 40}/é x\n.dat": b"x" * 512, "lib/data/empty": b"", "lib-a": b"-"}
    sandbox = toy.write(tmp_path / "sandbox", toy.parts() | {"extra": ("1", odd)})
    cli("pack", sandbox, "-o", tmp_path / name)
    assert contents(unpack(tmp_path / "root", tmp_path / name)) == contents(sandbox)


def test_entries_hold_nothing_of_the_machine(sandbox, tmp_path):
    cli("pack", sandbox, "-o", tmp_path / "a.tar", "--prefix", "/srv//gpu/")
    with tarfile.open(tmp_path / "a.tar") as tar:
        members = tar.getmembers()
    seen = {""}
    for member in members:
        assert os.path.dirname(member.name) in seen and member.name not in seen
        seen.add(member.name)
        assert (member.uid, member.gid, member.uname, member.mtime) == (0, 0, "", 946684800)
        assert member.mode == (0o755 if member.isdir() else 0o555) and not member.pax_headers
    assert "srv/gpu/lib/libpjrt_cuda.so" in seen


@pytest.mark.parametrize("extension", [".tar", ".tar.gz", ".tar.zst"])
def test_a_copy_made_of_links_gives_the_same_bytes(sandbox, tmp_path, extension):
    shutil.copytree(sandbox, tmp_path / "real")
    for path in (tmp_path / "real").rglob("*.so*"):
        path.chmod(0o600)
        os.utime(path, (1, 1))
    run("cp", "-rs", tmp_path / "real", tmp_path / "links")
    cli("pack", sandbox, "-o", tmp_path / f"a{extension}")
    cli("pack", tmp_path / "links", "-o", tmp_path / f"b{extension}", "--threads", "3")
    assert (tmp_path / f"a{extension}").read_bytes() == (tmp_path / f"b{extension}").read_bytes()


def compressed(data, compression, threads, step):
    stream = io.BytesIO()
    chunks = (data[start : start + step] for start in range(0, len(data), step))
    write_compressed(chunks, stream, compression, threads)
    return stream.getvalue()


@pytest.mark.parametrize("compression", ["gzip", "zstd"])
def test_threads_and_write_sizes_change_no_byte(tmp_path, compression):
    rng = random.Random(1)
    words = [rng.randbytes(rng.randint(3, 300)) for _ in range(20_000)]
    data = b"".join(rng.choices(words, k=200_000))  # Several blocks of either format.
    first = compressed(data, compression, 1, 1 << 20)
    assert (
        first
        == compressed(data, compression, 7, 99_991)
        == compressed(data, compression, 2, 1 << 30)
    )
    (tmp_path / "in").write_bytes(first)
    run("sh", "-c", f"{compression} -dc <in >out", cwd=tmp_path)
    assert (tmp_path / "out").read_bytes() == data


@pytest.mark.parametrize("size", [0, 1, 64, 65, 4 << 20, (4 << 20) + 1])
def test_gzip_at_the_edges_of_blocks(size):
    assert gzip.decompress(compressed(b"x" * size, "gzip", 2, 1 << 20)) == b"x" * size


def test_a_size_past_the_old_header_field(tmp_path):
    with open(tmp_path / "huge", "wb") as stream:
        stream.truncate(9 << 30)
    header = next(tar_chunks({"huge": Member(tmp_path / "huge")}))
    with tarfile.open(fileobj=io.BytesIO(header)) as tar:
        assert tar.next().size == 9 << 30


def test_a_file_that_grows_meanwhile(tmp_path):
    (tmp_path / "f").write_text("a")
    chunks = tar_chunks({"f": Member(tmp_path / "f")})
    next(chunks)
    (tmp_path / "f").write_text("ab")
    with pytest.raises(GpuSandboxError, match="changed while"):
        list(chunks)


def test_a_plugin_upgrade_changes_its_layer_and_the_manifests(sandbox, tmp_path):
    plugin = ("0.12", {"lib/libpjrt_cuda.so": toy.library("libpjrt_cuda.so")})
    newer = toy.write(tmp_path / "newer", toy.parts() | {"libpjrt_cuda": plugin})
    old = split(sandbox, tmp_path / "a", "--split", "component")
    new = split(newer, tmp_path / "b", "--split", "component")
    changed = [name for name in old if old[name].read_bytes() != new[name].read_bytes()]
    assert changed == ["libpjrt_cuda", "manifest"] == list(new)[-2:]
    assert contents(unpack(tmp_path / "root", *new.values())) == contents(newer)


def test_an_image_may_stop_at_any_role(sandbox, tmp_path):
    layers = split(sandbox, tmp_path / "out", "--split", "role", "--compression", "zstd")
    assert list(layers) == ["runtime", "tool", "header"]
    for depth in (1, 2, 3):
        stack = unpack(tmp_path / f"root{depth}", *list(layers.values())[:depth])
        Sandbox(stack).check_manifest(hashes=True)
        listed = manifest.read_file(stack / manifest.NAME)
        assert listed.has_tools == (stack / "bin/ptxas").exists() == (depth > 1)
        assert ("cuda_crt" in listed.components) == (stack / "include").exists() == (depth > 2)
    assert contents(stack) == contents(sandbox)


def test_licences_go_with_their_files(sandbox, tmp_path):
    cli("pack", sandbox, "-o", tmp_path / "a.tar", "--roles", "tool")
    files = contents(unpack(tmp_path / "root", tmp_path / "a.tar"))
    assert sorted(files) == ["bin/ptxas", "licenses/cuda_nvcc/LICENSE"]


def test_what_compiles_at_run_time_keeps_its_headers(tmp_path):
    ep = {"nccl_ep": ("0.1", {"lib/libnccl_ep.so.0": b""})}
    sandbox = Sandbox(toy.write(tmp_path, toy.parts() | ep))
    with pytest.raises(GpuSandboxError, match="nccl_ep: compiles at run time"):
        pack.plan(sandbox, ["runtime", "tool"], "none")


def test_a_sandbox_with_no_manifest(sandbox, tmp_path):
    (sandbox / "manifest.json").unlink()
    cli("pack", sandbox, "-o", tmp_path / "a.tar")
    unpacked = contents(unpack(tmp_path / "root", tmp_path / "a.tar"))
    listed = json.loads(unpacked.pop("manifest.json"))
    assert unpacked == contents(sandbox) and listed["files"].keys() == unpacked.keys()
    said = cli("pack", sandbox, "-o", tmp_path / "out", "--split", "component").stdout
    assert "libcublas.tar.gz" in said


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-o", "a.tar", "--max-size", "100 kB"], "kB  lib/libcublasLt.so.13"),
        (["-o", "a.tar", "--roles", "docs"], "Choose from runtime, tool, header"),
        (["-o", "a.tar", "--prefix", "opt/../.."], "is not a plain path"),
        (["-o", "a.tar", "--prefix", "opt/.wh.x"], "marks a deleted file"),
        (["-o", "a.tar", "--compression", "zstd"], "End it with .tar.zst"),
        (["-o", "a.zip"], "does not have the ending of a tar"),
        (["-o", "sandbox/lib/a.tar"], "is inside the sandbox"),
        (["-o", "nowhere/a.tar"], "nowhere/a.tar: no such file"),
        (["-o", ".", "--split", "role"], "is or holds the working folder"),
    ],
)
def test_refusals_write_nothing(sandbox, tmp_path, options, message):
    before = contents(tmp_path)
    assert message in toy.refusal("pack", "sandbox", *options, cwd=tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ("rm bin/ptxas", "is in the manifest but missing"),
        ("echo more >>bin/ptxas", "has changed"),
        ("touch stray", "is not in the manifest"),
        ("mkfifo pipe", "is not a regular file"),
        ("ln -s nowhere link", "leads to no file"),
    ],
)
def test_a_sandbox_that_differs_from_its_manifest(sandbox, damage, message):
    run("sh", "-c", damage, cwd=sandbox)
    with pytest.raises(GpuSandboxError, match=message):
        pack.plan(Sandbox(sandbox), pack.ROLES, "none")


def test_only_earlier_layers_are_replaced(sandbox, tmp_path):
    split(sandbox, tmp_path / "out", "--split", "component")
    layers = split(sandbox, tmp_path / "out", "--split", "role")
    assert sorted((tmp_path / "out").glob("*.gz")) == sorted(layers.values())
    (tmp_path / "out/mine.tar.gz").write_text("mine")
    assert "mine.tar.gz" in toy.refusal("pack", sandbox, "-o", tmp_path / "out", "--split", "role")


def test_a_changed_layer_of_the_same_size_is_not_replaced(sandbox, tmp_path):
    layer = split(sandbox, tmp_path / "out", "--split", "role")["tool"]
    layer.write_bytes(mine := bytes(layer.stat().st_size))
    assert layer.name in toy.refusal("pack", sandbox, "-o", tmp_path / "out", "--split", "role")
    assert layer.read_bytes() == mine


def test_an_edited_list_of_layers_is_not_replaced(sandbox, tmp_path):
    split(sandbox, tmp_path / "out", "--split", "role")
    index = tmp_path / "out/layers.json"
    index.write_text(mine := json.dumps(json.loads(index.read_text()) | {"pushed to": "staging"}))
    said = toy.refusal("pack", sandbox, "-o", tmp_path / "out", "--split", "role")
    assert "layers.json, which has been changed" in said
    assert index.read_text() == mine


@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz", "a.tar.zst"])
def test_a_failed_write_keeps_the_old_file(sandbox, tmp_path, name):
    (tmp_path / name).write_text("old")
    said = toy.refusal(
        *("pack", sandbox, "-o", tmp_path / name),
        env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
    )
    assert f"{name}: file too large" in said
    assert sorted(os.listdir(tmp_path)) == [name, "sandbox"]
    assert (tmp_path / name).read_text() == "old"
