/* The loader's parts, as they see each other. They are linked into users' programs, hence the
 * prefix. */
#ifndef GPU_SANDBOX_LOADER_H
#define GPU_SANDBOX_LOADER_H

#include "../old_glibc.h"

#include <dlfcn.h>
#include <link.h>

#include "../include/gpu_sandbox_config.h"
#include "../log.h"
#include "../paths.h"

/* One call's sandbox, and where its error goes. */
struct gsb_sandbox {
  char root[PATH_MAX];
  const struct gsb_runtime *runtime;
  char *error;
  size_t error_size;
};

/* Writes the error and returns false. */
bool gsb_fail(struct gsb_sandbox *sandbox, const char *format, ...) PRINTF_LIKE(2);

/* find.c */
bool gsb_find(struct gsb_sandbox *sandbox, const char *directory);

/* runfiles.c: where the runfiles path `name` is on disk. `program` is the program's path. */
bool gsb_find_runfile(const char *program, const char *name, char path[PATH_MAX]);

/* environment.c */
bool gsb_set_environment(struct gsb_sandbox *sandbox);

/* cuda_driver.c. Unless the driver is `required`, a host without one is no error. */
#define GSB_CUDA_DRIVER "libcuda.so.1"
bool gsb_open_cuda_driver(struct gsb_sandbox *sandbox, bool required);

static inline const char *path_of_handle(void *handle) {
  return ((struct link_map *)handle)->l_name;
}

/* A variable's value, or null where it is unset or empty. */
static inline const char *setting(const char *name) {
  const char *value = secure_getenv(name);
  return value && value[0] ? value : NULL;
}

#endif
