#include <stdio.h>

#include "gpu_sandbox.h"

/* The start of PJRT_Api, from XLA's pjrt_c_api.h, which a real program includes. */
struct PJRT_Api {
  size_t struct_size;
  void *extension_start;
  struct {
    size_t struct_size;
    void *extension_start;
    int major, minor;
  } version;
};

int main(void) {
  char error[GPU_SANDBOX_ERROR_SIZE];
  const struct PJRT_Api *api = gpu_sandbox_load("load_plugin/sandbox", error, sizeof error);
  if (!api) {
    fprintf(stderr, "%s\n", error);
    return 1;
  }
  printf("PJRT API %d.%d\n", api->version.major, api->version.minor);
  return api->version.minor > 0 ? 0 : 1;
}
