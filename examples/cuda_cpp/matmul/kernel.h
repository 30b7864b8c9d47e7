#pragma once

#include <cuda_runtime.h>

// Starts c = a * b, for n by n matrices in column-major order in device memory.
cudaError_t multiply(int n, const float *a, const float *b, float *c);
