"""An image of a real PyTorch program, from `pack`'s layers, started with no file of the host's."""

import json
import re
import shutil

import pytest
from uv import find_uv_bin

from gpu_sandbox.base.claim import remove_tree
from tests.support import ROOT, cli, frameworks, run

pytestmark = pytest.mark.wide

EXAMPLE = ROOT / "examples/pytorch_image"
UNTRACED = "import torch; torch.backends.cudnn.version()"


def size(folder):
    return int(run("du", "-sb", folder).stdout.split()[0])


@pytest.fixture
def work(tmp_path):
    yield tmp_path
    remove_tree(tmp_path)


def test_it_trains(work):
    python, env, app = frameworks.python_3_12(), work / "venv", work / "app"
    run(find_uv_bin(), "venv", "--python", python, env)
    run(find_uv_bin(), "pip", "install", "--python", env, "-r", EXAMPLE / "requirements.txt")
    app.mkdir(), shutil.copy(EXAMPLE / "train.py", app)
    cli("assemble", "--program", env, "--out", work / "full")
    cli("trim", work / "full", "--trace", EXAMPLE / "train.trace", "--link", "-o", work / "small")
    programs = [f"--program={path}" for path in (python.parents[1], env, app)]
    said = cli(
        "pack",
        work / "small",
        *programs,
        "--split=component",
        "--compression=none",
        "--json",
        "-o",
        work / "layers",
    )
    report = json.loads(said.stdout)
    assert report["base_image_needs"] == []

    image = "--image", f"{work}/oci:latest"
    run("umoci", "init", "--layout", work / "oci"), run("umoci", "new", *image)
    run("apt-get", "download", "-qq", "base-files", "libc6", "libgcc-s1", "libstdc++6", cwd=work)
    for package in work.glob("*.deb"):
        run("sh", "-c", 'dpkg-deb --fsys-tarfile "$0" >base.tar', package, cwd=work)
        run("umoci", "raw", "add-layer", *image, work / "base.tar")
    for row in report["layers"]:
        run("umoci", "raw", "add-layer", *image, work / "layers" / row["file"])
    run("umoci", "unpack", "--rootless", *image, work / "bundle")

    root = work / "bundle/rootfs"
    assert [str(path.relative_to(root)) for path in root.rglob("libcublas.so*")] == [
        "opt/gpu-sandbox/lib/libcublas.so.13"
    ]
    assert size(root) < 0.6 * size(env)
    mounts = "--bind", root, "/", "--proc", "/proc", "--dev", "/dev"
    start = "bwrap", "--unshare-all", "--clearenv", "--setenv", "USER", "nobody", *mounts
    start += "/opt/gpu-sandbox/bin/gpu-sandbox-run", "--", env / "bin/python"
    assert re.fullmatch(r"Loss on cpu: 0\.00\d\n", run(*start, app / "train.py").stdout)
    assert "libcudnn.so.9 was trimmed to a stand-in" in run(*start, "-c", UNTRACED, code=127).stderr
