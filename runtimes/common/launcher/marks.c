/* Makes the table for a job to mark, and reads the marks as the lines of a trace. */
#include "launcher.h"

#include <ftw.h>

/* These are static because nftw passes no argument to its callback. */
static struct listed_file {
  struct traced_file key;
  char *path; /* In the sandbox. */
} *listed;
static size_t listed_count;
static const struct sandbox *traced;

static int list_file(const char *path, const struct stat *status, int type, struct FTW *where) {
  if (type != FTW_F) return 0;
  const char *relative = path + strlen(traced->root) + 1;
  const struct family_rule *family = where->level == 2 ? family_of(&traced->policy, path) : NULL;
  bool is_watched = family && !family->shared[0] && is_bundled(&traced->policy, path);
  struct listed_file *longer = realloc(listed, (listed_count + 1) * sizeof *listed);
  if (!longer) return -1;
  listed = longer;
  listed[listed_count].key = (struct traced_file){status->st_dev, status->st_ino, is_watched, 0, 0};
  return (listed[listed_count++].path = strdup(relative)) ? 0 : -1;
}

/* A child may change its user. So anyone may write to the table who knows its random name, which
 * only the job's environment tells. */
static bool write_table(const char *folder, char path[PATH_MAX]) {
  int fd = join_path(path, folder, "XXXXXX") && chmod(folder, 0711) == 0 ? mkstemp(path) : -1;
  FILE *stream = fd < 0 ? NULL : fdopen(fd, "w");
  if (!stream) return false;
  fwrite(&(struct trace_table){.count = listed_count}, sizeof(struct trace_table), 1, stream);
  for (size_t i = 0; i < listed_count; i++) fwrite(&listed[i].key, sizeof listed->key, 1, stream);
  bool written = !ferror(stream) && fchmod(fd, 0666) == 0;
  return fclose(stream) == 0 && written;
}

bool create_marks(struct sandbox *sandbox, struct marks *marks) {
  enum { OPEN_FOLDERS = 16 };
  const char *temporary = setting("TMPDIR") ? setting("TMPDIR") : "/tmp";
  char parent[PATH_MAX], folder[PATH_MAX];
  traced = sandbox;
  if (nftw(sandbox->root, list_file, OPEN_FOLDERS, 0) != 0) {
    return fail(&sandbox->problem, sandbox->root, "cannot be listed: %s", strerror(errno));
  }
  qsort(listed, listed_count, sizeof *listed, compare_traced_files);
  bool has_folder = realpath(temporary, parent) &&
                    join_path(folder, parent, "gpu-sandbox-trace.XXXXXX") && mkdtemp(folder);
  if (has_folder && write_table(folder, marks->path)) marks->table = map_trace_table(marks->path);
  if (marks->table) return true;
  fail(&sandbox->problem, temporary, "cannot hold the trace's table: %s", strerror(errno));
  if (has_folder) remove_marks(marks);
  return advise(&sandbox->problem, "Name a writable folder in TMPDIR.");
}

bool read_marks(const struct marks *marks, void **lines) {
  char line[sizeof UNCALLED + PATH_MAX];
  bool complete = !marks->table->is_incomplete;
  for (const struct listed_file *at = listed; at < listed + listed_count; at++) {
    /* Of several paths to one file, the search always comes to the same. */
    const struct traced_file *file =
        bsearch(at, marks->table->files, listed_count, sizeof *file, compare_traced_files);
    if (!file || !(file->is_used || file->is_seen)) continue;
    bool is_uncalled = at->key.is_watched && !file->is_used;
    snprintf(line, sizeof line, "%s%s", is_uncalled ? UNCALLED : "", at->path);
    complete &= !strpbrk(line, "\r\n") && add_line(lines, line);
  }
  return complete;
}

void remove_marks(struct marks *marks) {
  unlink(marks->path);
  if (to_parent(marks->path)) rmdir(marks->path);
}
