/* Loads the kernels that a hip_kernels target embeds.
 *
 *   #include "my/package/kernels.h"   // hip_kernels(name = "kernels", srcs = ["saxpy.hip"])
 *
 *   char error[GPU_KERNELS_ERROR_SIZE];
 *   hipModule_t module = hip_kernels_load(&kernels_saxpy, 0, NULL, error, sizeof error);
 *
 * Nothing here links to a ROCm library. */
#ifndef HIP_KERNELS_H
#define HIP_KERNELS_H

#include "gpu_kernel_images.h"

#ifdef __cplusplus
extern "C" {
#endif

struct ihipModule_t; /* hipModule_t points to this. */

/* The best code object for a GPU, or NULL. `gpu` is its gcnArchName, such as
 * "gfx90a:sramecc+:xnack-". Code for that processor is preferred to generic code, and then the code
 * that fixes more of `sramecc` and `xnack`. Code that fixes one needs a GPU in the same mode. */
const gpu_kernel_image *hip_kernels_select(const gpu_kernels *kernels, const char *gpu);

/* Loads the best code object for the device with that ordinal, and returns its hipModule_t. The
 * code object goes to `chosen`, unless that is NULL. The thread's current device stays as it was.
 *
 * It uses the HIP runtime (5, 6 or 7) that the process has already loaded. On failure it returns
 * NULL and writes a message, cut to fit, to `error`, which may be NULL. */
struct ihipModule_t *hip_kernels_load(const gpu_kernels *kernels, int device,
                                      const gpu_kernel_image **chosen, char *error,
                                      size_t error_size);

#ifdef __cplusplus
}
#endif

#endif
