/* A trace file: a header, then a path in the sandbox on each line, sorted. `trim` reads it. */
#include "launcher.h"

#include <search.h>
#include <sys/file.h>

#define TRACE_HEADER "# gpu-sandbox trace 1"
enum { MAX_TRACE_BYTES = 16 << 20 };

static int compare_paths(const void *one, const void *other) { return strcmp(one, other); }

bool add_path(void **paths, const char *path) {
  if (tfind(path, paths, compare_paths)) return true;
  char *copy = strdup(path);
  return copy && tsearch(copy, paths, compare_paths);
}

/* A file that is no trace is the user's, and sorting its lines would ruin it. */
static bool read_trace(struct sandbox *sandbox, const char *file, void **paths) {
  struct stat status;
  if (lstat(file, &status) != 0 && errno == ENOENT) return true;
  if (stat(file, &status) != 0 || access(file, R_OK | W_OK) != 0) {
    return fail(sandbox, "%s: cannot be added to: %s. Name a new file, or a writable trace.", file,
                strerror(errno));
  }
  char *text = S_ISREG(status.st_mode) ? read_text(file, MAX_TRACE_BYTES) : NULL;
  bool is_trace = text && !text[strspn(text, " \t\r\n")], fits = true;
  for (char *rest = text, *line; (line = strsep(&rest, "\r\n"));) {
    for (char *end = line + strlen(line); end > line && strchr(" \t", end[-1]);) *--end = '\0';
    if (strcmp(line, TRACE_HEADER) == 0) {
      is_trace = true;
    } else if (line[0]) {
      fits &= add_path(paths, line);
    }
  }
  free(text);
  if (!fits) return fail(sandbox, "%s: %s.", file, strerror(ENOMEM));
  return is_trace ||
         fail(sandbox,
              "%s: is not a trace: a UTF-8 file of at most 16 MiB with the line `" TRACE_HEADER
              "`. Name a new file, or an earlier trace.",
              file);
}

static FILE *trace_stream; /* twalk passes no argument to its callback. */

static void write_path(const void *node, VISIT visit, int depth) {
  (void)depth;
  if (visit == postorder || visit == leaf) {
    fprintf(trace_stream, "%s\n", *(const char *const *)node);
  }
}

static bool inherit_owner_and_mode(const char *file, int replacement) {
  struct stat old, new;
  if (stat(file, &old) != 0) return errno == ENOENT;
  if (fstat(replacement, &new) != 0) return false;
  bool same_owner = old.st_uid == new.st_uid && old.st_gid == new.st_gid;
  return (same_owner || fchown(replacement, old.st_uid, old.st_gid) == 0) &&
         (old.st_mode == new.st_mode || fchmod(replacement, old.st_mode & 07777) == 0);
}

static bool write_trace(const char *file, const char *partial, void *paths) {
  unlink(partial); /* What a killed run left. */
  if (!(trace_stream = fopen(partial, "wxe"))) return false;
  fputs(TRACE_HEADER "\n", trace_stream);
  twalk(paths, write_path);
  bool written = !ferror(trace_stream) && inherit_owner_and_mode(file, fileno(trace_stream));
  return fclose(trace_stream) == 0 && written && rename(partial, file) == 0;
}

static bool is_in_sandbox(const struct sandbox *sandbox, const char *folder) {
  char real[PATH_MAX];
  size_t length = strlen(sandbox->root);
  return realpath(folder, real) && strncmp(real, sandbox->root, length) == 0 &&
         (!real[length] || real[length] == '/');
}

/* Runs that end together take turns. They lock the folder, since the file is replaced. */
bool merge_trace(struct sandbox *sandbox, const char *file, void **paths) {
  char path[PATH_MAX], folder[PATH_MAX], partial[2 * PATH_MAX];
  if (!realpath(file, path)) copy_text(path, sizeof path, file);
  strcpy(folder, path);
  if (!to_parent(folder)) strcpy(folder, ".");
  if (is_in_sandbox(sandbox, folder)) {
    return fail(sandbox, "%s: is inside the sandbox. Write it elsewhere.", file);
  }
  snprintf(partial, sizeof partial, "%s/.%.200s.partial", folder, base_name(path));
  int lock = open(folder[0] ? folder : "/", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (lock >= 0) flock(lock, LOCK_EX);
  bool done = read_trace(sandbox, file, paths);
  if (done && !write_trace(path, partial, *paths)) {
    done = fail(sandbox, "%s: cannot be written: %s. Name a file of your own in a writable folder.",
                file, strerror(errno));
    unlink(partial);
  }
  if (lock >= 0) close(lock);
  return done;
}
