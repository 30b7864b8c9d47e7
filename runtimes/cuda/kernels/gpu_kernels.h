/* Loads the kernels that a cuda_kernels target embeds.
 *
 *   #include "my/package/kernels.h"   // cuda_kernels(name = "kernels", srcs = ["saxpy.cu"])
 *
 *   char error[GPU_KERNELS_ERROR_SIZE];
 *   const gpu_kernel_image *chosen;
 *   CUmodule module = gpu_kernels_load(&kernels_saxpy, 0, &chosen, error, sizeof error);
 *
 * Nothing here links to a CUDA library: the driver is opened at run time. */
#ifndef GPU_KERNELS_H
#define GPU_KERNELS_H

#include "gpu_kernel_images.h"

#ifdef __cplusplus
extern "C" {
#endif

struct CUmod_st; /* CUmodule, from cuda.h, points to this. */

/* The best image for a device of that compute capability, or NULL: its exact cubin, else the
 * nearest compatible one, else the newest PTX that it can run. Among equals, `a` is preferred to
 * `f`, and `f` to plain. */
const gpu_kernel_image *gpu_kernels_select(const gpu_kernels *kernels, int major, int minor);

/* Loads the best image for the device with that ordinal, and returns its CUmodule. The image goes
 * to `chosen`, unless that is NULL.
 *
 * The module belongs to the thread's current context if that is on the device. Otherwise it belongs
 * to the device's primary context, which stays retained, and is made current if none is.
 *
 * The driver is the one that the process has, else $GPU_SANDBOX_DRIVER, else libcuda.so.1. On
 * failure it returns NULL and writes a message, cut to fit, to `error`, which may be NULL. */
struct CUmod_st *gpu_kernels_load(const gpu_kernels *kernels, int device,
                                  const gpu_kernel_image **chosen, char *error, size_t error_size);

#ifdef __cplusplus
}
#endif

#endif
