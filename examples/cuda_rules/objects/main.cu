// Calls another target's function on the GPU and on the host, and compares the results.
#include <cstdio>

#include "objects/steps.cuh"

constexpr int COUNT = 1000;

__device__ int found[COUNT];

__global__ void count_steps() { found[threadIdx.x] = steps(threadIdx.x + 2); }

int main() {
  int copy[COUNT], wrong = 0;
  count_steps<<<1, COUNT>>>();
  if (cudaError_t status = cudaMemcpyFromSymbol(copy, found, sizeof copy)) {
    fprintf(stderr, "%s\n", cudaGetErrorString(status));
    return 1;
  }
  for (int i = 0; i < COUNT; i++) wrong += copy[i] != steps(i + 2);
  printf("%d of %d values wrong\n", wrong, COUNT);
  return wrong != 0;
}
