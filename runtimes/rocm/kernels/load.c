/* Hands the chosen code object to HIP. Its few declarations stand here, so no header is needed. */
#include <dlfcn.h>
#include <stdbool.h>
#include <string.h>

#include "gpu_kernels_loading.h"
#include "hip_kernels.h"

/* HIP 5's hipDeviceProp_t. Later releases keep this layout for the symbol hipGetDeviceProperties. */
struct properties {
  _Alignas(8) char before[396];
  char gcn_arch_name[256];
  char after[140];
};

struct call {
  const char *(*error_name)(int);
  int (*properties)(struct properties *, int);
  int (*get_device)(int *);
  int (*set_device)(int);
  int (*load)(struct ihipModule_t **, const void *);
  struct message message;
};

static bool bind_runtime(struct call *call) {
  static const char *const names[] = {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"};
  void *runtime = NULL;
  for (size_t i = 0; !runtime && i < sizeof names / sizeof *names; i++) {
    runtime = dlopen(names[i], RTLD_NOW | RTLD_NOLOAD);
  }
  if (!runtime) return say(&call->message, "No HIP runtime is loaded. Link to libamdhip64, or open it first.");
  const struct function functions[] = {
      {"hipGetErrorName", &call->error_name}, {"hipGetDeviceProperties", &call->properties},
      {"hipGetDevice", &call->get_device},    {"hipSetDevice", &call->set_device},
      {"hipModuleLoadData", &call->load},
  };
  const char *missing = bind_functions(runtime, functions, sizeof functions / sizeof *functions);
  return !missing || say(&call->message, "The HIP runtime has no %s.", missing);
}

static bool succeeded(struct call *call, int status, const char *function, int device) {
  return !status || say(&call->message, "%s failed on device %d with %s (%d).", function, device,
                        call->error_name(status), status);
}

static const gpu_kernel_image *choose(struct call *call, const gpu_kernels *kernels, int device) {
  struct properties properties;
  if (!succeeded(call, call->properties(&properties, device), "hipGetDeviceProperties", device)) return NULL;
  const char *gpu = properties.gcn_arch_name;
  const gpu_kernel_image *image = hip_kernels_select(kernels, gpu);
  if (image) return image;
  say(&call->message, "No code object runs on device %d (%s). Embedded:", device, gpu);
  say_images(&call->message, kernels);
  say(&call->message, ". Add %.*s to gpu_targets and build again.", (int)strcspn(gpu, ":"), gpu);
  return NULL;
}

static struct ihipModule_t *load_on(struct call *call, const gpu_kernel_image *image, int device) {
  int before;
  if (!succeeded(call, call->get_device(&before), "hipGetDevice", device) ||
      !succeeded(call, call->set_device(device), "hipSetDevice", device)) {
    return NULL;
  }
  struct ihipModule_t *module = NULL;
  int status = call->load(&module, image->begin);
  call->set_device(before);
  return succeeded(call, status, "hipModuleLoadData", device) ? module : NULL;
}

struct ihipModule_t *hip_kernels_load(const gpu_kernels *kernels, int device,
                                      const gpu_kernel_image **chosen, char *error,
                                      size_t error_size) {
  struct call call = {.message = start_message(kernels, error, error_size)};
  const gpu_kernel_image *image = bind_runtime(&call) ? choose(&call, kernels, device) : NULL;
  struct ihipModule_t *module = image ? load_on(&call, image, device) : NULL;
  if (chosen) *chosen = image;
  if (module) clear_message(&call.message);
  return module;
}
