/* The loader's parts, as they see each other. */
#ifndef GPU_SANDBOX_LOADER_H
#define GPU_SANDBOX_LOADER_H

#include "../core/core.h"

/* find.c: sets the sandbox's root, and the built-in policy of its runtime. */
INTERNAL bool find_sandbox(struct sandbox *sandbox, const char *directory);

/* runfiles.c: where the runfiles path `name` is on disk. `program` is the program's path. */
INTERNAL bool find_runfile(const char *program, const char *name, char path[PATH_MAX]);

/* cuda_driver.c. Unless the driver is `required`, a host without one is no error. */
#define CUDA_DRIVER "libcuda.so.1"
INTERNAL bool open_cuda_driver(struct sandbox *sandbox, bool required);

/* tools.c */
INTERNAL bool prepare_tools(struct sandbox *sandbox);

#endif
