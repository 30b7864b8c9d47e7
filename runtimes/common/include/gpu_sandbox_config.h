/* Private: the runtimes that the loader knows. sandbox/native_config.py writes the definitions. */
#ifndef GPU_SANDBOX_CONFIG_H
#define GPU_SANDBOX_CONFIG_H

#include <stddef.h>

/* See environment.bzl. Fields that are not given are empty. */
struct gsb_variable {
  const char *name;
  const char *path;
  const char *when;
  const char *flag;
};

struct gsb_runtime {
  const char *name;
  const char *plugin; /* A path in the sandbox. */
  const char *shim;   /* A path in the sandbox. */
  const char *entry;
  const struct gsb_variable *variables;
};

/* Each list ends with a null name. */
extern const struct gsb_runtime gsb_runtimes[];

#endif
