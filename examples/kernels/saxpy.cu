#include "saxpy_params.h"

extern "C" __global__ void saxpy(saxpy_params p) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < p.count) p.y[i] = p.a * p.x[i] + p.y[i];
}
