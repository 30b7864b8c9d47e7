"""JAX and PyTorch in one process. The first does its work before the second is imported."""
# mypy: disable-error-code="import-not-found"

import importlib

from scripts.gpu_jobs.common import check, random


def _one_after_the_other(*modules: str) -> None:
    for module in modules:
        importlib.import_module(f"scripts.gpu_jobs.{module}").libraries()
    import jax.numpy as jnp
    import torch

    matrix = random(64, 64)
    there = torch.from_dlpack(jnp.asarray(matrix) + 1)
    back = jnp.from_dlpack(there * 2)
    assert there.is_cuda and back.device.platform == "gpu"
    check("DLPack", back, (matrix + 1) * 2)


def jax_first() -> None:
    _one_after_the_other("jax_jobs", "torch_jobs")


def torch_first() -> None:
    _one_after_the_other("torch_jobs", "jax_jobs")
