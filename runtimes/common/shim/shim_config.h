/* What makes the shim one vendor's. sandbox/native_config.py writes the definitions. */
#ifndef GPU_SANDBOX_SHIM_CONFIG_H
#define GPU_SANDBOX_SHIM_CONFIG_H

#include <stdbool.h>
#include <stddef.h>

/* Libraries that come from the sandbox or from nowhere. Patterns match a name less ".so...". */
struct shim_family {
  const char *pattern;
  const char *component;
  const char *features; /* What stops working without the component. */
  bool shared;          /* A copy that the process already holds is used. */
};

/* A library that `caller` opens at run time. */
struct shim_load {
  const char *caller;
  const char *pattern;
  bool optional;
};

/* Each list ends with a null first field. */
extern const struct shim_family shim_families[];
extern const struct shim_load shim_loads[];
extern const char *const shim_driver[];
extern const char shim_soname[];
extern const char shim_plugin[]; /* The plugin's file name. */
extern const char shim_loader[]; /* The loader's file name. */

void *shim_open(const char *name, int flags, const void *caller);
int shim_adopt(void *handle);

/* Exports `entry`, which stands in for dlopen, and `entry`_adopt, which sends the dlopen calls of
 * a library from outside the sandbox through the shim. The second is private to this project. */
#define SHIM_EXPORT(entry)                                                          \
  __attribute__((visibility("default"))) void *entry(const char *name, int flags); \
  __attribute__((visibility("default"))) int entry##_adopt(void *handle);          \
  void *entry(const char *name, int flags) {                                        \
    return shim_open(name, flags, __builtin_return_address(0));                     \
  }                                                                                 \
  int entry##_adopt(void *handle) { return shim_adopt(handle); }

#endif
