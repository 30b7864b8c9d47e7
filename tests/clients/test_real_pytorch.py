"""The real PyTorch and CuPy, with no NVIDIA wheel and no GPU, under a sandbox from their own lock."""

import json
import os

import pytest

from gpu_sandbox.base.claim import remove_tree
from tests.support import ROOT, cli, frameworks, run

pytestmark = pytest.mark.real

PYTORCH = """
import torch
print(torch.version.cuda, torch.backends.cudnn.version(), torch.cuda.nccl.version(), torch.ones(3).sum())
"""
CUPY = """
import cupy
from cupy_backends.cuda.libs import cublas, nvrtc
print(nvrtc.getVersion(), cupy.cuda.get_cuda_path())
"""


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pytorch")
    cli("lock", "--for", frameworks.TORCH, "--out", folder / "lock.json")
    cli("assemble", "--lock", folder / "lock.json", "--out", folder / "sandbox")
    yield folder / "sandbox"
    remove_tree(folder)


def check_trimmed_to_the_import(sandbox, tmp_path):
    python, trace, small = frameworks.torch_python(), tmp_path / "trace", tmp_path / "small"
    env = {"PATH": os.defpath, "GPU_SANDBOX_DRIVER": "none"}
    cli("run", "--trace", trace, sandbox, "--", python, "-c", "import torch", env=env)
    report = json.loads(cli("trim", sandbox, "--trace", trace, "--out", small, "--json").stdout)
    assert report["bytes_after"] < 10e6 and "lib/libcusparseLt.so.0" in report["stand_ins"]
    cli("verify", small, "--program", python.parents[1])
    script = "import torch; print(torch.ones(3).sum(), flush=True)\nimport ctypes, os\n"
    script += (
        "ctypes.CDLL('libcufft.so.12', os.RTLD_NOLOAD).cufftGetVersion(None); print('It returned.')"
    )
    result = cli("run", small, "--", python, "-c", script, env=env, code=127)
    assert result.stdout == "tensor(3.)\n"
    assert result.stderr.startswith("gpu-sandbox: cufftGetVersion was called, but libcufft.so.12 ")
    assert "gpu-sandbox run --trace FILE" in result.stderr


# One test, so that parallel workers do not each build the sandbox.
def test_they_import_with_no_foreign_library(sandbox, tmp_path):
    check_trimmed_to_the_import(sandbox, tmp_path)
    python = frameworks.torch_python()
    env = {"PATH": os.defpath, "GPU_SANDBOX_DRIVER": "none"}
    alone = run(python, "-c", PYTORCH, env=env, check=False)
    assert alone.returncode == 1 and ".so" in alone.stderr.splitlines()[-1]

    env["LD_LIBRARY_PATH"] = str(frameworks.decoys(sandbox, tmp_path))
    activate = f"import gpu_sandbox; gpu_sandbox.activate('{sandbox}')"
    child = f"\nimport subprocess, sys; subprocess.run([sys.executable, '-c', {PYTORCH + frameworks.PRINT_MAPPED!r}])"
    for script, printed, least in (
        (PYTORCH, "13.0 92400 (2, 30, 7) tensor(3.)", 14),
        (CUPY, f"(13, 0) {sandbox}", 2),
    ):
        script += frameworks.PRINT_MAPPED
        results = [
            cli("run", sandbox, "--", python, "-c", script, env=env),
            run(python, "-c", activate + script, env=env, cwd=ROOT / "tools"),
        ]
        if script.startswith(PYTORCH):
            results.append(run(python, "-c", activate + child, env=env, cwd=ROOT / "tools"))
        for result in results:
            cuda = frameworks.mapped_cuda(result)
            assert set(map(os.path.dirname, cuda)) == {str(sandbox / "lib")} and len(cuda) >= least
            assert result.stdout.splitlines()[0] == printed
            # CuPy tries cuTENSOR, which PyTorch's lock does not have.
            assert all("libcutensor" in line for line in result.stderr.splitlines())
