/* The parts of bin/gpu-sandbox-run, as they see each other. */
#ifndef GPU_SANDBOX_LAUNCHER_H
#define GPU_SANDBOX_LAUNCHER_H

#include "../core/core.h"

#define AUDIT_LIBRARY "/lib/libgpu_sandbox_audit.so"

/* short_path.c: a path to the sandbox that LD_AUDIT and PYTHONPATH can hold. */
INTERNAL bool find_short_path(struct sandbox *sandbox, char path[PATH_MAX]);

/* prepare.c: finds the launcher's own sandbox, and sets the environment that seals a command. */
INTERNAL bool find_own_sandbox(struct sandbox *sandbox);
INTERNAL bool prepare_environment(struct sandbox *sandbox, const char *seal);

/* command.c: becomes the command. If it cannot, it says why and returns a shell's exit code. */
INTERNAL int run_command(const struct policy *policy, char **argv, bool seals_process);

/* trace_file.c: a set of paths, as a tree of <search.h>, and the file that holds it. */
INTERNAL bool add_path(void **paths, const char *path);
INTERNAL bool merge_trace(struct sandbox *sandbox, const char *file, void **paths);

/* trace.c: forks. The child returns true. The parent waits, adds the files that were opened
 * meanwhile to `file` and exits as the child did, or returns false after an error. */
INTERNAL bool start_trace(struct sandbox *sandbox, const char *file);

#endif
