/* A trace file: a header, then a path in the sandbox on each line, sorted. `trim` reads it. */
#include "launcher.h"

#include <search.h>
#include <sys/file.h>

/* Format 1 lacks only the lines that start with UNCALLED. */
#define TRACE_HEADER "# gpu-sandbox trace 2"
#define FORMAT_1_HEADER "# gpu-sandbox trace 1"
enum { MAX_TRACE_BYTES = 16 << 20 };

bool add_line(void **lines, const char *line) {
  if (tfind(line, lines, compare_texts)) return true;
  char *copy = strdup(line);
  return copy && tsearch(copy, lines, compare_texts);
}

/* As /dev/stdout is. Replacing the file would lose what the command writes to it. */
static bool is_open_here(const char *file) {
  char path[PATH_MAX];
  DIR *listing = opendir("/proc/self/fd");
  bool found = false;
  while (!found && next_file(listing, "/proc/self/fd", "[0-9]*", path))
    found = same_file(path, file);
  if (listing) closedir(listing);
  return found;
}

/* A file that is no trace is the user's, and sorting its lines would ruin it. */
static bool read_trace(struct problem *problem, const char *file, void **lines) {
  struct stat status;
  if (lstat(file, &status) != 0 && errno == ENOENT) return true;
  if (access(file, R_OK | W_OK) != 0) {
    fail(problem, file, "cannot be added to: %s", strerror(errno));
    return advise(problem, "Name a new file, or a writable trace.");
  }
  if (is_regular_file(file) && is_open_here(file)) {
    fail(problem, file, "is one of the command's own streams");
    return advise(problem, "Name a file that holds only the trace.");
  }
  char *text = is_regular_file(file) ? read_text(file, MAX_TRACE_BYTES) : NULL;
  bool is_trace = text != NULL, has_header = false, fits = true;
  for (char *rest = text, *line; is_trace && (line = strsep(&rest, "\r\n"));) {
    for (char *end = line + strlen(line); end > line && strchr(" \t", end[-1]);) *--end = '\0';
    if (strcmp(line, TRACE_HEADER) == 0 || strcmp(line, FORMAT_1_HEADER) == 0) {
      has_header = true;
    } else if (line[0]) {
      is_trace = has_header;
      fits &= add_line(lines, line);
    }
  }
  free(text);
  if (!fits) return fail(problem, file, "%s", strerror(ENOMEM));
  if (is_trace) return true;
  fail(problem, file,
       "is not a trace: a UTF-8 file of at most 16 MiB that starts with the line `%s`",
       TRACE_HEADER);
  return advise(problem, "Name a new file, or an earlier trace.");
}

static FILE *trace_stream; /* twalk passes no argument to its callback. */
static void *trace_lines;

static void write_trace_line(const void *node, VISIT visit, int depth) {
  const char *line = *(const char *const *)node;
  (void)depth;
  if (visit != postorder && visit != leaf) return;
  bool is_outdated = strncmp(line, UNCALLED, strlen(UNCALLED)) == 0 &&
                     tfind(line + strlen(UNCALLED), &trace_lines, compare_texts);
  if (!is_outdated) fprintf(trace_stream, "%s\n", line);
}

static bool inherit_owner_and_mode(const char *file, int replacement) {
  struct stat old, new;
  if (stat(file, &old) != 0) return errno == ENOENT;
  if (fstat(replacement, &new) != 0) return false;
  bool same_owner = old.st_uid == new.st_uid && old.st_gid == new.st_gid;
  return (same_owner || fchown(replacement, old.st_uid, old.st_gid) == 0) &&
         (old.st_mode == new.st_mode || fchmod(replacement, old.st_mode & 07777) == 0);
}

static bool write_trace(const char *file, const char *partial, void *lines) {
  unlink(partial); /* What a killed run left. */
  if (!(trace_stream = fopen(partial, "wxe"))) return false;
  fputs(TRACE_HEADER "\n", trace_stream);
  twalk(trace_lines = lines, write_trace_line);
  bool written = !ferror(trace_stream) && inherit_owner_and_mode(file, fileno(trace_stream));
  return fclose(trace_stream) == 0 && written && rename(partial, file) == 0;
}

/* Runs that end together take turns. They lock the folder, since the file is replaced. */
bool merge_trace(struct sandbox *sandbox, const char *file, void **lines) {
  struct problem *problem = &sandbox->problem;
  char path[PATH_MAX], folder[PATH_MAX], real[PATH_MAX], partial[2 * PATH_MAX];
  if (!realpath(file, path)) copy_text(path, sizeof path, file);
  if (!folder_of(folder, path)) strcpy(folder, ".");
  if (realpath(folder, real) && is_within(real, sandbox->root)) {
    fail(problem, file, "is inside the sandbox");
    return advise(problem, "Write it elsewhere.");
  }
  snprintf(partial, sizeof partial, "%s/.%.200s.partial", folder, base_name(path));
  int lock = open(folder[0] ? folder : "/", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (lock >= 0) flock(lock, LOCK_EX);
  bool done = read_trace(problem, file, lines);
  if (done && !write_trace(path, partial, *lines)) {
    fail(problem, file, "cannot be written: %s", strerror(errno));
    done = advise(problem, "Name a file of your own in a writable folder.");
    unlink(partial);
  }
  if (lock >= 0) close(lock);
  return done;
}
