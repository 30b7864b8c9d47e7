"""`pack --program`, on environments with a fake CUDA."""

import json
import os
import shutil
import sys
import tarfile

import pytest

from tests.program.test_sync import WHICH
from tests.reports.toy import refusal
from tests.support import cli, run, shared_library

pytestmark = pytest.mark.slow


@pytest.fixture
def sandbox(env, tmp_path):
    env.install("nvidia-cuda-cccl", "nvidia-cuda-crt")
    cli("assemble", "--program", env.path, "--headers", "--out", tmp_path / "sandbox")
    return tmp_path / "sandbox"


def pack(sandbox, out, *flags):
    said = cli("pack", sandbox, "--split=component", "--json", "-o", out, *flags).stdout
    return json.loads(said)


def members(tar):
    with tarfile.open(tar) as archive:
        return {"/" + each.name: each for each in archive}


def replace_with_layers(out, report, *paths):
    """Unpack the image over this test's own folders, as it is for a prefix among them."""
    for path in paths:
        run("chmod", "-R", "u+w", path), shutil.rmtree(path)
    for row in report["layers"]:
        run("tar", "-xf", out / row["file"], "-C", "/", "--no-overwrite-dir")


def test_cuda_is_in_the_image_once_and_the_program_runs(env, sandbox, tmp_path):
    shared_library(env.site / "flame_libs/libcudart-1a2b3c4d.so.13")
    shared_library(env.site / "flame_libs/libcudnn_extras.so")
    report = pack(sandbox, tmp_path / "out", "--program", env.path, "--prefix", tmp_path / "gpu")
    assert [row["name"] for row in report["layers"]][-2:] == ["manifest", "program"]
    [need] = report["base_image_needs"]
    assert need.startswith("Python 3.") and os.path.isdir(need.partition(" in ")[2])
    files = members(tmp_path / "out/program.tar.gz")
    assert all(name.startswith(str(env.path)) for name in files)
    libraries = {os.path.basename(name) for name in files if ".so" in name}
    assert libraries == {"libcudart-1a2b3c4d.so.13", "libcudnn_extras.so"}
    header = env.site / "nvidia/cu13/include/nccl.h"
    assert files[str(header)].linkname == f"{tmp_path}/gpu/include/nccl.h"

    replace_with_layers(tmp_path / "out", report, env.path, sandbox)
    said = run(tmp_path / "gpu/bin/gpu-sandbox-run", env.python, "-c", "import flame" + WHICH)
    assert (said.stdout, header.read_text()) == (
        f"{tmp_path}/gpu/lib/libcudart.so.13\n",
        "int x;\n",
    )


def test_a_synced_environment_is_trimmed_packed_and_still_seals_itself(env, tmp_path):
    cli("sync", env.path)
    cli("run", "--trace", tmp_path / "trace", env.sandbox, env.python, "-c", WHICH)
    cli("trim", env.sandbox, "--trace", tmp_path / "trace", "--out", tmp_path / "small")
    cli("run", tmp_path / "small", env.python, "-c", WHICH)
    report = pack(
        env.sandbox, tmp_path / "out", "--program", env.path, "--prefix", tmp_path / "gpu"
    )
    replace_with_layers(tmp_path / "out", report, env.path)
    said = run(env.python, "-c", WHICH)
    assert (said.stdout, said.stderr) == (f"{tmp_path}/gpu/lib/libcudart.so.13\n", "")
    cli("verify", "--hashes", tmp_path / "gpu")


def test_changing_the_program_changes_only_its_layer(env, sandbox, tmp_path):
    (app := tmp_path / "app").mkdir()

    def hashes(*flags):
        return {row["name"]: row["sha256"] for row in pack(sandbox, app / "out", *flags)["layers"]}

    flags = "--program", env.path, "--program", app
    alone, first = hashes(), hashes(*flags)
    os.utime(env.site / "flame.py", (5, 5))
    assert hashes(*flags) == first and alone.items() < first.items()
    (app / "train.py").write_text("")
    assert {name for name, _ in hashes(*flags).items() - first.items()} == {"program-2"}
    assert [*members(app / "out/program-2.tar.gz")] == [str(app), f"{app}/train.py"]


def test_links_modes_and_compiled_files(sandbox, tmp_path):
    (app := tmp_path / "app").mkdir()
    for name in ("fresh.py", "stale.py", "../outside"):
        (app / name).write_text("x = 1\n")
    run(sys.executable, "-m", "compileall", app)
    (app / "stale.py").write_text("x = 22\n")
    (app / "stale.py").chmod(0o700)
    (app / "inside").symlink_to("fresh.py"), (app / "out").symlink_to("../outside")
    cli("pack", sandbox, "--program", app, "--prefix", tmp_path / "gpu", "-o", tmp_path / "all.tar")
    replace_with_layers(tmp_path, {"layers": [{"file": "all.tar"}]}, app)
    assert os.readlink(app / "inside") == "fresh.py" and not (app / "out").is_symlink()
    assert [(app / name).stat().st_mode & 0o777 for name in ("out", "stale.py")] == [0o644, 0o755]
    [compiled] = (app / "__pycache__").iterdir()
    assert f"{compiled} matches" in run(sys.executable, "-Bvc", "import fresh", cwd=app).stderr


def test_an_editable_package_outside_the_layers_is_named(env, sandbox, tmp_path):
    origin = {"url": (tmp_path / "my code").as_uri(), "dir_info": {"editable": True}}
    (next(env.site.glob("helper-*")) / "direct_url.json").write_text(json.dumps(origin))
    said = cli("pack", sandbox, "--program", env.path, "-o", tmp_path / "all.tar").stdout
    assert f"The base image must have the editable package helper in {tmp_path}/my code." in said


def test_what_cannot_work_is_refused(env, sandbox, tmp_path):
    def refused(*flags, directory=sandbox):
        said = refusal("pack", directory, "--program", env.path, "-o", tmp_path / "all.tar", *flags)
        assert not (tmp_path / "all.tar").exists()
        return said

    assert "would overlap the sandbox's folder" in refused("--prefix", env.path / "gpu")
    assert "and the role runtime" in refused("--roles", "header")
    (env.path / "large").write_bytes(bytes(3_000_000))
    assert f"{env.path}/large" in refused("--max-size", "2MB")
    cli("assemble", "--program", env.path, "--seal", "plugin", "--out", tmp_path / "plugin")
    assert "without the process seal" in refused(directory=tmp_path / "plugin")
    os.mkfifo(env.path / "pipe")
    assert "pipe: is not a regular file" in refused()
    os.unlink(env.path / "pipe")
    env.install("flame==2.0")
    assert "does not fit the program" in refused()
