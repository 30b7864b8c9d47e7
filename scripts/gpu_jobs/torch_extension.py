"""Has PyTorch build an inline CUDA extension, and checks what its kernel computes."""

import sys

import torch
from torch.utils import cpp_extension

DECLARATION = "torch::Tensor cube(torch::Tensor x);"
DEFINITION = """
#include <ATen/cuda/CUDAContext.h>

__global__ void cube_kernel(const float *x, float *y) {
  y[threadIdx.x] = x[threadIdx.x] * x[threadIdx.x] * x[threadIdx.x];
}

torch::Tensor cube(torch::Tensor x) {
  auto y = torch::empty_like(x);
  auto stream = at::cuda::getCurrentCUDAStream();
  cube_kernel<<<1, x.numel(), 0, stream>>>(x.data_ptr<float>(), y.data_ptr<float>());
  return y;
}
"""

print("CUDA_HOME is", cpp_extension.CUDA_HOME, file=sys.stderr)
extension = cpp_extension.load_inline("cube", DECLARATION, DEFINITION, functions=["cube"])
x = torch.arange(1, 201, dtype=torch.float32)
wrong = int((extension.cube(x.cuda()).cpu() != x * x * x).sum())
print(f"{wrong} of {x.numel()} values wrong")
sys.exit(1 if wrong else 0)
