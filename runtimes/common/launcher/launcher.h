/* The parts of bin/gpu-sandbox-run, as they see each other. */
#ifndef GPU_SANDBOX_LAUNCHER_H
#define GPU_SANDBOX_LAUNCHER_H

#include "../core/core.h"

#include <signal.h>

/* command.c: becomes the command. If it cannot, it says why and returns a shell's exit code.
 * `table` is null unless the command is traced. */
INTERNAL int run_command(const struct policy *policy, char **argv, const char *seal,
                         struct trace_table *table);

/* trace_file.c: a set of lines, as a tree of <search.h>, and the file that holds it. */
#define INCOMPLETE_MARK "# incomplete"
#define UNCALLED "uncalled " /* Before a library that was loaded or looked for, and not used. */
INTERNAL bool add_line(void **lines, const char *line);
INTERNAL bool merge_trace(struct sandbox *sandbox, const char *file, void **lines);

/* marks.c */
struct marks {
  char path[PATH_MAX];
  struct trace_table *table;
};
INTERNAL bool create_marks(struct sandbox *sandbox, struct marks *marks);
INTERNAL bool read_marks(const struct marks *marks, void **lines); /* False if some are lost. */
INTERNAL void remove_marks(struct marks *marks);

/* trace.c: forks. The child returns true. The parent waits, adds what the child's processes have
 * used to `file` and exits as the child did, or returns false after an error. */
INTERNAL bool start_trace(struct sandbox *sandbox, const char *file, struct marks *marks);

/* witness.c: tells a signal for the launcher alone from one that the command has had too. Start it
 * with every signal blocked. */
INTERNAL int start_witness(void);
INTERNAL bool witness_had(int witness, int number);

#endif
