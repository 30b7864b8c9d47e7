"""Real stacks with no GPU, and with decoys on the library path and on PATH."""

import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

import pytest
from uv import find_uv_bin

from gpu_sandbox import elf
from gpu_sandbox.base.claim import remove_tree
from tests.support import ROOT, cli, frameworks, run, shared_library

pytestmark = pytest.mark.real
FAKE_DRIVER = ROOT / "tests/sealing/fake_driver.c"


@dataclass
class Stack:
    """`script` is in stacks/, and must come to map the `libraries`."""

    requirements: str
    script: str
    libraries: str
    is_small: bool = False
    needs_driver: bool = False


CUPY = "cupy_kernel", "libnvrtc.so.13 libcufft.so.12 libcusolver.so.12"
# CI runs the small ones, so they are pinned: a new release must not fail another's change.
STACKS = {
    "numba": Stack(
        "numba-cuda[cu13]==0.30.4 numpy<2.5", "numba_kernel", "libnvvm.so.4", is_small=True
    ),
    "cupy": Stack("cupy-cuda13x==14.2.0", *CUPY, is_small=True),
    "ort": Stack(
        "onnxruntime-gpu==1.32.0", "onnx_provider", "libcublas.so.13 libcudnn.so.9", is_small=True
    ),
    # It loads cuSOLVER through nvmath, which first asks the driver for its version.
    "cupy_on_nvmath": Stack("cupy-cuda13x>=14.3", *CUPY, needs_driver=True),
    "torch": Stack(f"{frameworks.TORCH} torchvision", "pytorch", "libcudnn.so.9 libnccl.so.2"),
    "jax": Stack("jax[cuda13]==0.11.2", "xla", "libcudart.so.13 libcusolver.so.12"),
    # With NumPy 2.6, TensorFlow fails at its import.
    "tf": Stack("tensorflow[and-cuda] numpy<2.5", "tf", "libcublas.so.12 libcudnn.so.9"),
    "cudf": Stack("cudf-cu13", "rapids", "libnvcomp.so.5 libnvvm.so.4"),
    "whisper": Stack(
        f"{frameworks.TORCH} faster-whisper",
        "whisper_beside_torch",
        "libcublas.so.12 libcublas.so.13",
    ),
    "vllm": Stack("vllm", "vllm_and_flashinfer", "libcublas.so.13"),
}
each_stack = pytest.mark.parametrize(
    "stack",
    [
        pytest.param(s, id=n, marks=[] if s.is_small else [pytest.mark.wide])
        for n, s in STACKS.items()
    ],
)


def check(stack, sandbox, python, folder):
    """`python` is the command that runs a script."""
    decoys = frameworks.decoys(sandbox, folder / "decoys")
    for tool in ("nvcc", "nvlink", "ptxas", "fatbinary", "cicc"):
        (decoys / tool).write_text(f"#!/bin/sh\ntouch {folder}/decoy-ran\nexit 1\n")
        (decoys / tool).chmod(0o755)
    env = {"PATH": f"{decoys}:{os.defpath}", "LD_LIBRARY_PATH": str(decoys), "HOME": str(folder)}
    script = Path(__file__).with_name("stacks") / f"{stack.script}.py"
    for provider in folder.glob("env/lib/*/site-packages/onnxruntime/capi/*_providers_cuda.so"):
        env["GPU_SANDBOX_DRIVER"] = str(fake_driver_for(provider, folder))
    if stack.needs_driver:
        env["GPU_SANDBOX_DRIVER"] = str(shared_library(folder / "libcuda.so.1", "", FAKE_DRIVER))
    text = f"import runpy; runpy.run_path({str(script)!r}){frameworks.PRINT_MAPPED}"
    result = run(*python, "-c", text, env=env, cwd=folder)
    own = {str(file.resolve()): file.name for file in (sandbox / "lib").iterdir()}
    mapped = frameworks.mapped_cuda(result)
    assert mapped <= own.keys(), mapped - own.keys()
    assert {*stack.libraries.split()} <= {own[path] for path in mapped}
    assert not re.search("gpu-sandbox:|CUDA_PATH", result.stderr), result.stderr
    assert not (folder / "decoy-ran").exists()


def fake_driver_for(library, folder):
    """A fake driver with every function that `library` links to. Each answers "no device"."""
    names = [s.name for s in elf.symbols(library) if re.match("cu[A-Z]", s.name) and not s.defined]
    source = "".join(
        f"int {name}(void) {{ return 100; }}"
        for name in {*names} - {"cuInit", "cuDriverGetVersion"}
    )
    return shared_library(folder / "libcuda.so.1", source, FAKE_DRIVER)


@pytest.fixture
def environment(tmp_path):
    """An empty one. It and all that is beside it are large, and go at once."""
    run(find_uv_bin(), "venv", "--python", frameworks.python_3_12(), tmp_path / "env")
    yield tmp_path / "env"
    remove_tree(tmp_path)


def install(environment, *words):
    """With uv, from where pip is set to look. A cache of all the stacks would fill the disk."""
    links = [f"--find-links={each}" for each in os.environ.get("PIP_FIND_LINKS", "").split()]
    run(find_uv_bin(), "pip", "install", "--no-cache", "--python", environment, *links, *words)


@each_stack
def test_through_sync(stack, environment, tmp_path):
    install(environment, *stack.requirements.split())
    cli("sync", environment)
    cli("verify", environment / "gpu-sandbox", "--program", environment)
    check(stack, environment / "gpu-sandbox", [environment / "bin/python"], tmp_path)


@each_stack
def test_through_lock_and_assemble(stack, environment, tmp_path):
    lock, sandbox = tmp_path / "lock.json", tmp_path / "sandbox"
    wanted = [f"--for={each}" for each in stack.requirements.split()]
    command = cli("lock", *wanted, "--python=3.12", "--out", lock).stdout.splitlines()[-1]
    install(environment, *shlex.split(command)[2:])
    cli("assemble", "--lock", lock, "--out", sandbox)
    cli("verify", sandbox, "--program", environment)
    python = sandbox / "bin/gpu-sandbox-run", "--", environment / "bin/python"
    check(stack, sandbox, python, tmp_path)
