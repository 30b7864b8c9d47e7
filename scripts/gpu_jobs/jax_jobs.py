"""Ordinary JAX programs that use each CUDA library and compare the GPU with the CPU."""

import ctypes
import os
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from scripts.gpu_jobs import common

Array = Any


def random(*shape: int) -> Array:
    return jnp.asarray(common.random(*shape))


def on_gpu(array: Array) -> bool:
    return bool(array.device.platform == "gpu")


def matmul() -> Array:
    return random(512, 256) @ random(256, 384)


def convolution() -> Array:
    return jax.lax.conv(random(4, 16, 32, 32), random(8, 16, 3, 3), (1, 1), "SAME")


def fft() -> Array:
    return jnp.fft.fft2(random(96, 128))


def cholesky() -> Array:
    factor = random(128, 128)
    return jnp.linalg.cholesky(factor @ factor.T + 128 * jnp.eye(128))


def svd() -> Array:
    return jnp.linalg.svd(random(96, 64), compute_uv=False)


def sparse_product() -> Array:
    from jax.experimental import sparse

    dense = random(128, 96)
    return sparse.csr_matmat(sparse.CSR.fromdense(jnp.where(dense > 1, dense, 0)), random(96, 32))


def attention() -> Array:
    query, key, value = random(3, 2, 128, 4, 64).astype(jnp.bfloat16)
    how = "cudnn" if on_gpu(query) else "xla"
    return jax.nn.dot_product_attention(query, key, value, implementation=how).astype(jnp.float32)


def libdevice() -> Array:
    return jnp.arctan2(jnp.cbrt(random(1000)), jnp.sin(random(1000)) + 2)


def collective() -> Array:
    """A sum over every GPU. For one GPU XLA drops it, so NCCL is also called directly."""
    ones = jnp.ones(64)
    devices = jax.devices(ones.device.platform)
    total = jax.pmap(lambda x: jax.lax.psum(x, "i"), "i", devices=devices)
    mean = np.asarray(total(np.ones((len(devices), 64), np.float32)))[0] / len(devices)
    return mean + (_nccl_all_reduce(random(64)) if on_gpu(ones) else random(64))


def _nccl_all_reduce(source: Array) -> Array:
    try:  # As the plugin would open it.
        opener = ctypes.CDLL("libzmlxcuda.so.0").zmlxcuda_dlopen
    except OSError:
        opener = ctypes.CDLL(None).dlopen
    opener.restype = ctypes.c_void_p
    nccl = ctypes.CDLL(None, handle=opener(b"libnccl.so.2", 2))
    target = jax.block_until_ready(source * 0)
    pointers = [ctypes.c_void_p(each.unsafe_buffer_pointer()) for each in (source, target)]
    group, count, float32, add = ctypes.c_void_p(), ctypes.c_size_t(source.size), 7, 0
    status = (
        nccl.ncclCommInitAll(ctypes.byref(group), 1, None)
        or nccl.ncclAllReduce(*pointers, count, float32, add, group, None)
        or nccl.ncclCommDestroy(group)
        or ctypes.CDLL("libcuda.so.1").cuStreamSynchronize(None)
    )
    if status:
        raise RuntimeError(f"NCCL gave {status}")
    return target


def training_step() -> Array:
    images, labels = random(16, 3, 16, 16), jnp.arange(16) % 10

    def loss(weights: list[Array]) -> Array:
        hidden = jax.nn.gelu(jax.lax.conv(images, weights[0], (1, 1), "SAME"))
        logits = hidden.reshape(16, -1) @ weights[1]
        return -jax.nn.log_softmax(logits)[jnp.arange(16), labels].mean()

    weights = [random(8, 3, 3, 3) / 10, random(2048, 10) / 50]
    gradients = jax.jit(jax.grad(loss))(weights)
    return jnp.concatenate([(w - g).ravel() for w, g in zip(weights, gradients, strict=True)])


def _compare(*jobs: Callable[[], Array]) -> None:
    jax.config.update("jax_default_matmul_precision", "highest")
    for job in jobs:
        results = {}
        for platform in ("gpu", "cpu"):
            with jax.default_device(jax.devices(platform)[0]):
                result = job()
            assert result.device.platform == platform, f"{job.__name__} was not on the {platform}"
            results[platform] = np.asarray(result)
        tolerance = 3e-2 if job is attention else 1e-3  # It runs in bfloat16.
        common.check(job.__name__, results["gpu"], results["cpu"], tolerance)


def libraries() -> None:
    _compare(attention, svd, fft)


def all_ten() -> None:
    libraries()
    _compare(matmul, convolution, cholesky, sparse_product, libdevice, collective, training_step)


def extension() -> None:
    """Call ffi_cublas.cc, which is loaded before JAX has touched the GPU."""
    library = ctypes.CDLL(os.environ["FFI_LIBRARY"])
    jax.ffi.register_ffi_target("dot", jax.ffi.pycapsule(library.Dot), platform="CUDA")
    vector = random(1000)
    result = jax.ffi.ffi_call("dot", jax.ShapeDtypeStruct((), jnp.float32))(vector, vector)
    common.check("the extension", result, np.square(common.random(1000)).sum())


def platform() -> str:
    return str((random(4) + 1).device.platform)


def timed() -> dict[str, float]:
    def loss(weights: list[Array], batch: Array) -> Array:
        for weight in weights:
            batch = jax.nn.gelu(batch @ weight)
        return jnp.square(batch).mean()

    gradient, inputs = jax.jit(jax.grad(loss)), ([random(2048, 2048)] * 4, random(1024, 2048))
    assert on_gpu(inputs[1])
    return common.timings(lambda: jax.block_until_ready(gradient(*inputs)))
