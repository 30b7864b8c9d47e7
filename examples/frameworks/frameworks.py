"""Runs the function that the first argument names. No framework is told of the sandbox."""

import os
import re
import sys
from pathlib import Path

CUDA = re.compile(r"/lib(cu(blas|dart|dnn|fft|file|pti|rand|solver|sparse)|nccl|nvrtc|pjrt)[^/]*$")


def assert_cuda_is_the_sandboxes(*expected):
    mapped = {
        line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()
    }
    cuda = {Path(path) for path in mapped if CUDA.search(path)}
    assert {path.name for path in cuda} >= set(expected), cuda
    own = Path(os.environ["GPU_SANDBOX_DIR"], "lib")
    assert all(path.samefile(own / path.name) for path in cuda), cuda
    print(f"{len(cuda)} CUDA libraries, all from the sandbox")


def torch_loads():
    import torch

    assert torch.version.cuda == "13.0"
    assert torch.ones(3).sum() == 3
    assert_cuda_is_the_sandboxes("libcublas.so.13", "libcudnn.so.9", "libcurand.so.10")


def jax_loads():
    import jax
    from jax._src.lib import cuda_versions

    assert jax.numpy.ones(3).sum() == 3
    assert cuda_versions.cudnn_get_version() >= 90000
    assert_cuda_is_the_sandboxes("libcudnn.so.9", "libpjrt_cuda.so")


def on_gpu():
    import jax
    import torch

    ones = torch.ones(8, 8, device="cuda")
    assert (ones @ ones).sum() == 512
    ones = jax.numpy.ones((8, 8), device=jax.devices("cuda")[0])
    assert (ones @ ones).sum() == 512
    assert_cuda_is_the_sandboxes("libcublas.so.13", "libpjrt_cuda.so")


if __name__ == "__main__":
    globals()[sys.argv[1]]()
