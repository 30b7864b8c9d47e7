#pragma once

// How many steps of the Collatz sequence lead from n to 1.
__host__ __device__ int steps(long n);
