// Launches a kernel through the driver's API, and asks NVML for the driver's version.
#include <cuda.h>
#include <cuda_profiler_api.h>
#include <nvml.h>

#include <cstdio>
#include <cstdlib>

__global__ void odd_numbers(int *items) { items[threadIdx.x] = 2 * threadIdx.x + 1; }

static void check(int status, const char *call) {
  if (!status) return;
  fprintf(stderr, "%s failed with %d\n", call, status);
  exit(1);
}

#define CHECK(call) check(call, #call)

int main() {
  char version[NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE];
  CHECK(nvmlInit());
  CHECK(nvmlSystemGetDriverVersion(version, sizeof version));
  printf("driver %s\n", version);

  constexpr int count = 1000;
  int copy[count], wrong = 0;
  CUfunction kernel;
  CUdeviceptr items;
  void *arguments[] = {&items};
  CHECK(cudaSetDevice(0));
  CHECK(cudaGetFuncBySymbol(&kernel, reinterpret_cast<const void *>(odd_numbers)));
  CHECK(cuMemAlloc(&items, sizeof copy));
  CHECK(cudaProfilerStart());
  CHECK(cuLaunchKernel(kernel, 1, 1, 1, count, 1, 1, 0, nullptr, arguments, nullptr));
  CHECK(cuMemcpyDtoH(copy, items, sizeof copy));
  CHECK(cudaProfilerStop());
  for (int i = 0; i < count; i++) wrong += copy[i] != 2 * i + 1;
  printf("%d of %d values wrong\n", wrong, count);
  return wrong != 0;
}
