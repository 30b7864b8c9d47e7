#include "shared/cubes.h"

namespace {
__global__ void cubes(int *items) {
  int n = threadIdx.x + 1;
  items[threadIdx.x] = n * n * n;
}
}  // namespace

void start_cubes(int *items, int count) { cubes<<<1, count>>>(items); }
