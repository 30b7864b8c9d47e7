#include "device_link/square.cuh"

__device__ long square(long x) { return x * x; }
