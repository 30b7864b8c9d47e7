/* Which code object runs on which GPU. */
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "hip_kernels.h"

static long rank(const gpu_kernel_image *image, const void *device) {
  static const char *const modes[] = {":sramecc+", ":sramecc-", ":xnack+", ":xnack-"};
  const char *gpu = device;
  char processor[32];
  snprintf(processor, sizeof processor, "%.*s", (int)strcspn(gpu, ":"), gpu);
  if (!image->private_processors || fnmatch(image->private_processors, processor, 0)) return 0;
  long value = strstr(image->name, "generic") ? 1 : 10;
  for (size_t i = 0; i < sizeof modes / sizeof *modes; i++) {
    if (!strstr(image->name, modes[i])) continue;
    if (!strstr(gpu, modes[i])) return 0;
    value++;
  }
  return value;
}

const gpu_kernel_image *hip_kernels_select(const gpu_kernels *kernels, const char *gpu) {
  return gpu_kernels_private_best(kernels, rank, gpu);
}
