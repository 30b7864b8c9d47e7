"""Each example is a module of its own."""

import json
import os
import re
from pathlib import Path

import pytest

from gpu_sandbox import elf
from tests.support import CACHE, ROOT, released, run
from tests.support.bazel import Workspace, only_server

pytestmark = pytest.mark.bazel


REGISTRY = os.environ.get("GPU_SANDBOX_TEST_REGISTRY")
NO_REGISTRY = "Bazel 9 needs real modules. Name a module registry in GPU_SANDBOX_TEST_REGISTRY."
BAZEL_9 = pytest.param(
    "9.0.0",
    id="bazel_9",
    marks=[pytest.mark.wide, pytest.mark.skipif(not REGISTRY, reason=NO_REGISTRY)],
)
only_on_bazel_9 = pytest.mark.parametrize("example", [BAZEL_9], indirect=True)


@pytest.fixture(params=[pytest.param("", id="pinned"), BAZEL_9])
def example(request, tmp_path, monkeypatch):
    """Runs Bazel in the example that the test is named after."""
    name = request.node.originalname.removeprefix("test_")
    workspace = Workspace(ROOT / "examples" / name, tmp_path / "output")

    def bazel(command, *arguments, **options):
        links = f"--symlink_prefix={tmp_path}/"
        return workspace.bazel(command, links, *arguments, **options)

    with only_server():
        try:
            if request.param:
                monkeypatch.setenv("USE_BAZEL_VERSION", request.param)
                workspace.flags = ["--config=bcr", f"--registry={REGISTRY}"]
                assert request.param in workspace.bazel("info", "release").stdout
            yield bazel
        finally:
            workspace.close()


@pytest.mark.parametrize("commit", released.COMMITS)
def test_the_released_examples_are_unchanged(commit, tmp_path):
    """So the tests below prove that modules written for each release still work."""
    made_by_running = "--exclude=bazel-*", "--exclude=cpython"
    for folder in released.check_out(commit, tmp_path, "examples").glob("examples/*/"):
        run(
            "diff",
            "-r",
            "--no-dereference",
            *made_by_running,
            folder,
            ROOT / "examples" / folder.name,
        )


def test_load_plugin(example, tmp_path):
    assert "PJRT API 0.115" in example("test", "--test_output=all", "//...").stdout
    fetched = os.listdir(tmp_path / "output/external")
    assert not [
        name for name in fetched if name.endswith(("cudnn_x86_64", "libcublas_x86_64", "aarch64"))
    ]
    assert not [name for name in fetched if "rocm" in name]


def test_by_hand(example):
    assert "2 tests pass" in example("test", "//...").stdout
    assert "fetched again" not in example("build", "//...").stderr


def test_kernels(example, tmp_path):
    own_cuda = [*Path("/usr/local").glob("cuda-*"), *Path("/opt").glob("cuda*")]
    hidden = [f"--sandbox_block_path={path}" for path in own_cuda]
    example(
        "build", "--spawn_strategy=linux-sandbox,local", *hidden, "--output_groups=+images", "//..."
    )
    assert len(list((tmp_path / "bin/flag.images").iterdir())) == 11
    program = tmp_path / "bin/launch_sm90"
    assert not [name for name in elf.read(program).needed if "cu" in name or "nv" in name]
    assert (tmp_path / "bin/sm90.images/saxpy.sm_90.cubin").read_bytes() in program.read_bytes()


def test_hermetic_python(example, tmp_path):
    run(ROOT / "examples/hermetic_python/prepare")
    no_other = "--repo_env=GPU_SANDBOX_PYTHON=/no/such/python"
    said = example("build", no_other, "--subcommands", "//:edited").stderr
    assert "cpython/bin/python3.10" in said and "gpu_sandbox_python/" not in said
    assert elf.read(tmp_path / "bin/edited/libedited.so.1").soname == "libedited.so.1"


def test_image(example, tmp_path):
    example("build", "//...")
    run(ROOT / "examples/image/make_image", tmp_path / "oci", tmp_path / "bin")
    run("umoci", "unpack", "--rootless", "--image", tmp_path / "oci:latest", tmp_path / "bundle")
    process = json.loads((tmp_path / "bundle/config.json").read_text())["process"]
    assert process["args"] == ["/opt/gpu-sandbox/bin/gpu-sandbox-run", "--", "/app/compile"]

    # bubblewrap starts it where an OCI runtime cannot, as inside many CI containers.
    root = "--ro-bind", tmp_path / "bundle/rootfs", "/", "--proc", "/proc", "--dev", "/dev"
    container = "bwrap", "--unshare-all", "--clearenv", *root
    said = run(*container, *process["args"]).stdout
    assert re.fullmatch(r"\d+ bytes of PTX from /opt/gpu-sandbox/lib/libnvrtc.so.13\n", said)
    unsealed = run(*container, "/app/compile", check=False)
    assert unsealed.returncode == 1 and "libnvrtc.so.13: cannot open" in unsealed.stderr


@pytest.mark.wide
def test_frameworks(example, tmp_path, monkeypatch):
    python = CACHE / "cpython-3.12"
    run(ROOT / "scripts/conda_env", python, "python=3.12", "pip")
    monkeypatch.setenv("PATH", f"{python}/bin:{os.environ['PATH']}")
    said = example("test", "--test_output=all", "//...", timeout=3600).stdout
    assert "3 tests pass" in said
    assert said.count("CUDA libraries, all from the sandbox") == 3 - said.count("SKIPPED: ")
    folders = {
        path.parts[-3] for path in tmp_path.glob("bin/frameworks.runfiles/*/site-packages/*")
    }
    assert len(folders) == (ROOT / "examples/frameworks/requirements.txt").read_text().count("==")
    assert not list(tmp_path.glob("bin/frameworks.runfiles/*/site-packages/nvidia*"))


# On the pinned Bazel, cuda/, test_cuda_cpp.py and test_hip.py have these.
@only_on_bazel_9
def test_cuda_rules(example, tmp_path):
    example("build", "//...", timeout=3600)
    assert (
        "CUDA"
        in run(tmp_path / "bin/shared/shared", env={"CUDA_VISIBLE_DEVICES": ""}, code=1).stderr
    )


@only_on_bazel_9
def test_cuda_cpp(example, tmp_path):
    example("build", "//...", timeout=3600)
    started = run(tmp_path / "bin/matmul/matmul", env={"CUDA_VISIBLE_DEVICES": ""}, code=1)
    assert started.stdout == "cuBLAS 13\n"


@only_on_bazel_9
def test_hip_kernels(example):
    assert example("run", "//:which", "gfx1100").stdout.startswith("gfx1100, ")


@only_on_bazel_9
def test_composable_kernel(example):
    assert "DeviceGemm" in example("run", "//:list", timeout=3600).stdout


@only_on_bazel_9
def test_tensile(example, tmp_path):
    example("build", "//:kernels")
    assert (tmp_path / "bin/kernels/TensileLibrary_tuned_gfx1030.co").is_file()


def test_every_example_has_a_test_here():
    examples = {path.parent.name for path in ROOT.glob("examples/*/MODULE.bazel")}
    assert {f"test_{name}" for name in examples} <= globals().keys()
