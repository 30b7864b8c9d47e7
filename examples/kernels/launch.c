/* Runs an embedded kernel on device 0 and checks the result. It links to no CUDA library. */
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "saxpy_params.h"
#include KERNELS_HEADER

#define COUNT 1000

/* Calls the driver that gpu_kernels_load has opened. cuda.h maps some names to versioned ones. */
#define NAME(function) #function
#define DRIVER(function, ...) \
  check(((__typeof__(&function))dlsym(driver, NAME(function)))(__VA_ARGS__), #function)

static void check(CUresult status, const char *function) {
  if (status == CUDA_SUCCESS) return;
  fprintf(stderr, "%s failed with %d\n", function, status);
  exit(1);
}

int main(void) {
  char error[GPU_KERNELS_ERROR_SIZE];
  const gpu_kernel_image *chosen;
  CUmodule module = gpu_kernels_load(&KERNELS, 0, &chosen, error, sizeof error);
  if (!module) {
    fprintf(stderr, "%s\n", error);
    return 1;
  }

  float x[COUNT], y[COUNT];
  for (int i = 0; i < COUNT; i++) x[i] = i, y[i] = 1;

  void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  CUfunction saxpy;
  CUdeviceptr device_x, device_y;
  DRIVER(cuModuleGetFunction, &saxpy, module, "saxpy");
  DRIVER(cuMemAlloc, &device_x, sizeof x);
  DRIVER(cuMemAlloc, &device_y, sizeof y);
  DRIVER(cuMemcpyHtoD, device_x, x, sizeof x);
  DRIVER(cuMemcpyHtoD, device_y, y, sizeof y);
  saxpy_params params = {(const float *)device_x, (float *)device_y, 2, COUNT};
  DRIVER(cuLaunchKernel, saxpy, (COUNT + 255) / 256, 1, 1, 256, 1, 1, 0, NULL, (void *[]){&params}, NULL);
  DRIVER(cuMemcpyDtoH, y, device_y, sizeof y);

  int wrong = 0;
  for (int i = 0; i < COUNT; i++) wrong += y[i] != 2.0f * i + 1;
  printf("ran %s: %d of %d values wrong\n", chosen->name, wrong, COUNT);
  return wrong != 0;
}
