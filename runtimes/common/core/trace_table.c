/* The table in which a traced job marks the sandbox's files. A mark is one byte of shared memory,
 * so it needs no lock, and outlasts a process that is killed. */
#include "core.h"

int compare_traced_files(const void *one, const void *other) {
  const struct traced_file *a = one, *b = other;
  if (a->device != b->device) return a->device < b->device ? -1 : 1;
  return (a->inode > b->inode) - (a->inode < b->inode);
}

struct trace_table *map_trace_table(const char *path) {
  int fd = open(path, O_RDWR | O_CLOEXEC);
  if (fd < 0) return NULL;
  size_t size = (size_t)lseek(fd, 0, SEEK_END);
  struct trace_table *table = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  close(fd);
  if (table == MAP_FAILED) return NULL;
  if (size == sizeof *table + table->count * sizeof *table->files) return table;
  munmap(table, size);
  errno = EINVAL;
  return NULL;
}

struct traced_file *find_traced_file(struct trace_table *table, int folder, const char *path) {
  struct stat status;
  if (!path || fstatat(folder, path, &status, 0) != 0) return NULL;
  struct traced_file wanted = {.device = status.st_dev, .inode = status.st_ino};
  return bsearch(&wanted, table->files, table->count, sizeof wanted, compare_traced_files);
}

void mark_used(struct trace_table *table, const char *path) {
  struct traced_file *file = find_traced_file(table, AT_FDCWD, path);
  if (file) file->is_used = true;
}

void mark_started(struct trace_table *table, const char *program) {
  struct segments segments;
  mark_used(table, program);
  /* The dynamic loader and ldconfig look static, and open nothing that a job needs. */
  if (strncmp(base_name(program), "ld", 2) == 0 || !read_segments(program, &segments)) return;
  for (size_t i = 0; i < segments.count; i++) {
    if (segments.headers[i].p_type == PT_INTERP) return;
  }
  warn_once("%s is statically linked, so the trace lacks the files that it opens. If it needs any "
            "of the sandbox's, add their paths to the trace.",
            program);
}
