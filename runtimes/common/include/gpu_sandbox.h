/* Loads a GPU sandbox from C, or from any language that can call C.
 *
 *   char error[GPU_SANDBOX_ERROR_SIZE];
 *   const struct PJRT_Api *api = gpu_sandbox_load(NULL, error, sizeof error);
 *   if (!api) fprintf(stderr, "%s\n", error);
 *
 * Depend on @rules_gpu_sandbox//runtimes/common:loader, or open lib/libgpu_sandbox.so.0 in any
 * sandbox.
 *
 * `directory` names the sandbox. A relative one is tried from the working folder, from the
 * program's folder, and as a Bazel runfiles path ("my_module/gpu/sandbox"). With NULL, the first
 * of these is used:
 *
 *   1. $GPU_SANDBOX_DIR;
 *   2. the sandbox that libgpu_sandbox.so.0 was opened from;
 *   3. //runtimes/cuda:sandbox or //runtimes/rocm:sandbox in the program's runfiles;
 *   4. the folder "sandbox" beside the program, the program's folder, or its parent.
 *
 * On failure each function returns NULL and writes a message, cut to fit, to `error`, which may be
 * NULL. The first load sets environment variables, so make it before other threads use the
 * environment. Later calls with the same sandbox are harmless. A process can load one sandbox for
 * each vendor, and cannot unload it. */
#ifndef GPU_SANDBOX_H
#define GPU_SANDBOX_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Enough for any message about paths of usual length. */
#define GPU_SANDBOX_ERROR_SIZE 2048

#define GPU_SANDBOX_PUBLIC __attribute__((visibility("default")))

struct PJRT_Api; /* Defined by XLA's pjrt_c_api.h. */

/* Finds the sandbox, points XLA and the vendor's libraries at its tools and data, opens the driver
 * and then the plugin, and returns the plugin's API.
 *
 * For CUDA the driver's symbols become global, so that the program's weak ones bind. It is an
 * error if the driver is missing, a stub or too old. $GPU_SANDBOX_DRIVER names the driver's file or
 * folder; "none" loads the plugin without one, which is enough to compile. */
GPU_SANDBOX_PUBLIC const struct PJRT_Api *gpu_sandbox_load(const char *directory, char *error,
                                                           size_t error_size);

/* Prepares the sandbox in the same way, but opens `library` ("libnvrtc.so", "librocblas.so") in
 * place of the plugin, and returns a handle for dlsym. "libcuda.so.1" gives the driver; no other
 * library fails for want of a driver unless it links to it. */
GPU_SANDBOX_PUBLIC void *gpu_sandbox_open(const char *directory, const char *library, char *error,
                                          size_t error_size);

/* Finds the sandbox and loads nothing. Returns its absolute path, which the caller frees. */
GPU_SANDBOX_PUBLIC char *gpu_sandbox_find(const char *directory, char *error, size_t error_size);

#ifdef __cplusplus
}
#endif

#endif
