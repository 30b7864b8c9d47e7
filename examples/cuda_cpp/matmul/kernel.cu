#include "matmul/kernel.h"

static __global__ void multiply_kernel(int n, const float *a, const float *b, float *c) {
  int row = threadIdx.x, column = blockIdx.x;
  float sum = 0;
  for (int k = 0; k < n; k++) sum += a[k * n + row] * b[column * n + k];
  c[column * n + row] = sum;
}

cudaError_t multiply(int n, const float *a, const float *b, float *c) {
  multiply_kernel<<<n, n>>>(n, a, b, c);
  return cudaGetLastError();
}
