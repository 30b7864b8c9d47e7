#pragma once

__device__ long square(long x);
