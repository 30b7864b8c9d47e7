/* Which image runs on which device. */
#include <stdbool.h>

#include "gpu_kernels.h"

static bool runs_on(const gpu_kernel_image *image, int major, int minor) {
  bool same_major = image->major == major, from_here = same_major && minor >= image->minor;
  if (image->suffix == 'a') return same_major && minor == image->minor;
  if (image->suffix == 'f') return from_here && !(minor < 32 && image->private_strangers >> minor & 1);
  return from_here || (image->is_ptx && major > image->major);
}

/* Higher is better. No image that runs is newer than the device, so the newest is the nearest. */
static long rank(const gpu_kernel_image *image) {
  int specific = image->suffix == 'a' ? 2 : image->suffix == 'f';
  return ((!image->is_ptx * 1000L + image->major) * 100 + image->minor) * 10 + specific;
}

const gpu_kernel_image *gpu_kernels_select(const gpu_kernels *kernels, int major, int minor) {
  const gpu_kernel_image *best = NULL;
  for (size_t i = 0; i < kernels->count; i++) {
    const gpu_kernel_image *image = &kernels->private_images[i];
    if (runs_on(image, major, minor) && (!best || rank(image) > rank(best))) best = image;
  }
  return best;
}
