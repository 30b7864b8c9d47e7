/* The audit library's parts, as they see each other. docs/sealing.md gives the rules.
 *
 * glibc calls it with the dynamic loader's lock held, in a namespace with a libc of its own. */
#ifndef GPU_SANDBOX_AUDIT_H
#define GPU_SANDBOX_AUDIT_H

#include "../core/core.h"

/* redirect.c: the name to load under the process seal, valid until the next call. */
INTERNAL const char *redirect(const struct policy *policy, const char *name, const char *caller);
INTERNAL const char *check_candidate(const struct policy *policy, const char *path,
                                     const char *caller);
INTERNAL bool has_plugin(const struct policy *policy);
INTERNAL bool belongs_to_profiler(const struct policy *policy, const char *path);

/* warnings.c: call for each library that was loaded. */
INTERNAL void warn_if_unsealed(const struct policy *policy, const char *path, bool seals_process);

/* restart.c: call for each library that the program starts with. */
INTERNAL void make_room_for_tls(const char *path, char **argv);

#endif
