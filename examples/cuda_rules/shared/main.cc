// Calls CUDA itself, and a kernel in a shared library.
#include <cuda_runtime.h>

#include <cstdio>

#include "shared/cubes.h"

int main() {
  constexpr int count = 1000;
  int *items, copy[count], wrong = 0;
  cudaError_t status = cudaMalloc(&items, sizeof copy);
  if (!status) {
    start_cubes(items, count);
    status = cudaMemcpy(copy, items, sizeof copy, cudaMemcpyDeviceToHost);
  }
  if (status) {
    fprintf(stderr, "%s\n", cudaGetErrorString(status));
    return 1;
  }
  for (int n = 1; n <= count; n++) wrong += copy[n - 1] != n * n * n;
  printf("%d of %d values wrong\n", wrong, count);
  return wrong != 0;
}
