/* Which image runs on which device. */
#include <stdbool.h>

#include "gpu_kernels.h"

static bool runs_on(const gpu_kernel_image *image, int major, int minor) {
  if (major != image->major) return major > image->major && image->is_ptx && !image->suffix;
  if (image->suffix == 'a') return minor == image->minor;
  return minor >= image->minor && !(minor < 32 && image->private_excluded >> minor & 1);
}

/* Higher is better. No image that runs is newer than the device, so the newest is the nearest. */
static long rank(const gpu_kernel_image *image, const void *device) {
  const int *capability = device;
  if (!runs_on(image, capability[0], capability[1])) return 0;
  int specific = image->suffix == 'a' ? 2 : image->suffix == 'f';
  return ((!image->is_ptx * 1000L + image->major) * 100 + image->minor) * 10 + specific;
}

const gpu_kernel_image *gpu_kernels_select(const gpu_kernels *kernels, int major, int minor) {
  return gpu_kernels_private_best(kernels, rank, (const int[]){major, minor});
}
