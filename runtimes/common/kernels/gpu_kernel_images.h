/* What a cuda_kernels or hip_kernels target embeds. */
#ifndef GPU_KERNEL_IMAGES_H
#define GPU_KERNEL_IMAGES_H

#include <stddef.h>

#define GPU_KERNELS_ERROR_SIZE 1024

/* A cubin, PTX or an AMD code object. Fields may be added at the end: do not make your own, or
 * index an array. */
typedef struct gpu_kernel_image {
  const char *name; /* "sm_90a" for a cubin, "compute_80" for PTX, or "gfx90a:xnack-". */
  int major, minor; /* These and the next three are CUDA's, and 0 for AMD. */
  char suffix;      /* 'a', 'f' or 0. */
  int is_ptx;
  unsigned private_excluded; /* A bit for each minor version of this major that cannot run it. */
  const unsigned char *begin, *end; /* A NUL follows the last byte. */
  const char *private_processors;   /* AMD: an fnmatch pattern for the GPUs that run it. */
} gpu_kernel_image;

/* All that was compiled from one source file. */
typedef struct gpu_kernels {
  const char *name;
  size_t count;
  const gpu_kernel_image *private_images;
} gpu_kernels;

/* The first image of the highest rank, or NULL. One that the device cannot run has the rank 0. */
static inline const gpu_kernel_image *gpu_kernels_private_best(
    const gpu_kernels *kernels, long (*rank)(const gpu_kernel_image *, const void *device),
    const void *device) {
  const gpu_kernel_image *best = NULL;
  long highest = 0;
  for (size_t i = 0; i < kernels->count; i++) {
    long value = rank(&kernels->private_images[i], device);
    if (value > highest) {
      best = &kernels->private_images[i];
      highest = value;
    }
  }
  return best;
}

#endif
