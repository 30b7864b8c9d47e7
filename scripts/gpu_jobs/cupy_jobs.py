"""CuPy programs, which compile their kernels with NVRTC and CUDA's headers."""
# mypy: disable-error-code="import-not-found"

import cupy
import numpy as np

from scripts.gpu_jobs.common import check, random

SOURCE = """
#include <cuda_fp16.h>
extern "C" __global__ void round_to_half(float *x) {
  x[threadIdx.x] = __half2float(__float2half(x[threadIdx.x]));
}
"""


def raw_kernel() -> None:
    values = cupy.asarray(random(256))
    cupy.RawKernel(SOURCE, "round_to_half")((1,), (256,), (values,))
    check("the kernel", values.get(), random(256).astype(np.float16), 0)


def kernel_and_libraries() -> None:
    raw_kernel()
    matrix = random(64, 64)
    on_gpu = cupy.asarray(matrix)
    check("cuBLAS", (on_gpu @ on_gpu).sum(0).get(), (matrix @ matrix).sum(0))
    check("cuFFT", cupy.fft.fft(on_gpu).get(), np.fft.fft(matrix))
    singular = cupy.linalg.svd(on_gpu, compute_uv=False).get()
    check("cuSOLVER", singular, np.linalg.svd(matrix, compute_uv=False))
    check("cuRAND", cupy.random.rand(100_000).mean().get(), 0.5, 0.02)
