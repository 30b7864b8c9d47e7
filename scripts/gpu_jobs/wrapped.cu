// Launches a kernel, and opens a library that only the wrapper's sandbox can give.
#include <dlfcn.h>

#include <cstdio>

constexpr int kCount = 256;

__global__ void square(int *values) { values[threadIdx.x] = threadIdx.x * threadIdx.x; }

int main() {
  int *on_gpu, values[kCount] = {}, wrong = 0;
  if (!dlopen("libnvfatbin.so.13", RTLD_NOW)) return std::puts(dlerror()), 1;
  if (cudaMalloc(&on_gpu, sizeof values)) return std::puts("There is no GPU."), 1;
  square<<<1, kCount>>>(on_gpu);
  cudaMemcpy(values, on_gpu, sizeof values, cudaMemcpyDeviceToHost);
  for (int i = 0; i < kCount; i++) wrong += values[i] != i * i;
  std::printf("%d of %d values wrong\n", wrong, kCount);
  return wrong != 0;
}
