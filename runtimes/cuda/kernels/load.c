/* Hands the chosen image to the driver. Its few declarations stand here, so no header is needed. */
#include <dlfcn.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "gpu_kernels.h"
#include "gpu_kernels_loading.h"

#define DRIVER "libcuda.so.1"

enum { ATTRIBUTE_MAJOR = 75, ATTRIBUTE_MINOR = 76, ERROR_PTX_TOO_NEW = 222 };

struct call {
  int (*init)(unsigned);
  int (*error_name)(int, const char **);
  int (*device_get)(int *, int);
  int (*device_name)(char *, int, int);
  int (*attribute)(int *, int, int);
  int (*current)(void **);
  int (*current_device)(int *);
  int (*retain)(void **, int);
  int (*set_current)(void *);
  int (*load)(struct CUmod_st **, const void *);
  struct message message;
};

static bool succeeded(struct call *call, int status, const char *what, const char *subject) {
  const char *name = NULL;
  if (!status) return true;
  call->error_name(status, &name);
  return say(&call->message, "%s%s failed with %s (%d).", what, subject, name ? name : "an error", status);
}

static void *open_driver(void) {
  void *driver = dlopen(DRIVER, RTLD_NOW | RTLD_NOLOAD);
  const char *named = secure_getenv("GPU_SANDBOX_DRIVER");
  if (driver) return driver;
  if (!named || !named[0]) return dlopen(DRIVER, RTLD_NOW);
  char inside[PATH_MAX + sizeof DRIVER];
  snprintf(inside, sizeof inside, "%s/" DRIVER, named);
  driver = dlopen(inside, RTLD_NOW);
  return driver ? driver : dlopen(named, RTLD_NOW);
}

static bool bind_driver(struct call *call) {
  void *driver = open_driver();
  if (!driver) {
    return say(&call->message, "Cannot open NVIDIA's driver: %s. Install it, or name it in GPU_SANDBOX_DRIVER.",
               dlerror());
  }
  const struct function functions[] = {
      {"cuInit", &call->init},
      {"cuGetErrorName", &call->error_name},
      {"cuDeviceGet", &call->device_get},
      {"cuDeviceGetName", &call->device_name},
      {"cuDeviceGetAttribute", &call->attribute},
      {"cuCtxGetCurrent", &call->current},
      {"cuCtxGetDevice", &call->current_device},
      {"cuDevicePrimaryCtxRetain", &call->retain},
      {"cuCtxSetCurrent", &call->set_current},
      {"cuModuleLoadData", &call->load},
  };
  const char *missing = bind_functions(driver, functions, sizeof functions / sizeof *functions);
  return !missing || say(&call->message, DRIVER " has no %s. Upgrade the driver.", missing);
}

static const gpu_kernel_image *choose(struct call *call, const gpu_kernels *kernels, int ordinal,
                                      int *device) {
  char number[16], name[128] = "";
  int major, minor;
  snprintf(number, sizeof number, "%d", ordinal);
  if (!succeeded(call, call->init(0), "cuInit", "") ||
      !succeeded(call, call->device_get(device, ordinal), "Finding device ", number) ||
      !succeeded(call, call->attribute(&major, ATTRIBUTE_MAJOR, *device), "Asking device ", number) ||
      !succeeded(call, call->attribute(&minor, ATTRIBUTE_MINOR, *device), "Asking device ", number)) {
    return NULL;
  }
  const gpu_kernel_image *image = gpu_kernels_select(kernels, major, minor);
  if (image) return image;
  call->device_name(name, sizeof name, *device);
  say(&call->message, "No image runs on device %d (%s, compute capability %d.%d). Embedded:", ordinal, name,
      major, minor);
  say_images(&call->message, kernels);
  say(&call->message, ". Add %d.%d to the capabilities and build again.", major, minor);
  return NULL;
}

static struct CUmod_st *load_on(struct call *call, const gpu_kernel_image *image, int device) {
  void *before = NULL, *primary = NULL;
  int current = -1;
  if (!succeeded(call, call->current(&before), "cuCtxGetCurrent", "")) return NULL;
  if (!before || call->current_device(&current) || current != device) {
    if (!succeeded(call, call->retain(&primary, device), "cuDevicePrimaryCtxRetain", "") ||
        !succeeded(call, call->set_current(primary), "cuCtxSetCurrent", "")) {
      return NULL;
    }
  }
  struct CUmod_st *module = NULL;
  int status = call->load(&module, image->begin);
  if (before && primary) call->set_current(before);
  if (succeeded(call, status, "Loading ", image->name)) return module;
  if (status == ERROR_PTX_TOO_NEW) {
    say(&call->message, " The driver is older than this PTX: upgrade it, or build a cubin for this device.");
  }
  return NULL;
}

struct CUmod_st *gpu_kernels_load(const gpu_kernels *kernels, int ordinal,
                                  const gpu_kernel_image **chosen, char *error, size_t error_size) {
  struct call call = {.message = start_message(kernels, error, error_size)};
  int device;
  const gpu_kernel_image *image = bind_driver(&call) ? choose(&call, kernels, ordinal, &device) : NULL;
  struct CUmod_st *module = image ? load_on(&call, image, device) : NULL;
  if (chosen) *chosen = image;
  if (module) clear_message(&call.message);
  return module;
}
