/* Loads a sandbox's plugin and calls the driver through weak symbols, linking to no CUDA. */
#include <gpu_sandbox.h>
#include <stdio.h>

__attribute__((weak)) int cuInit(unsigned flags);
__attribute__((weak)) int cuDeviceGetCount(int *count);

int main(int argc, char **argv) {
  char error[GPU_SANDBOX_ERROR_SIZE];
  if (!gpu_sandbox_load(argc > 1 ? argv[1] : NULL, error, sizeof error)) {
    fprintf(stderr, "%s\n", error);
    return 1;
  }
  int count = 0, status = cuInit(0);
  if (status == 0) status = cuDeviceGetCount(&count);
  printf("the plugin loaded, cuInit gave %d, GPUs: %d\n", status, count);
  return status != 0 || count == 0;
}
