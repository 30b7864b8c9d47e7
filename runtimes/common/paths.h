/* Path helpers that the shim and the loader share. Every path buffer holds PATH_MAX bytes. */
#ifndef GPU_SANDBOX_PATHS_H
#define GPU_SANDBOX_PATHS_H

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static inline const char *base_name(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

/* Drops the last part of `path`. False if there is no folder left. */
static inline bool to_parent(char *path) {
  char *slash = strrchr(path, '/');
  if (slash) *slash = '\0';
  return slash != NULL;
}

/* Copies `text`. False, with `out` empty, if it does not fit. */
static inline bool copy_text(char *out, size_t size, const char *text) {
  size_t length = strlen(text);
  out[0] = '\0';
  if (length < size) memcpy(out, text, length + 1);
  return length < size;
}

/* Writes "folder/name". False, with `out` empty, if it does not fit. */
static inline bool join_path(char *out, const char *folder, const char *name) {
  int length = snprintf(out, PATH_MAX, "%s/%s", folder, name);
  if (length >= 0 && length < PATH_MAX) return true;
  out[0] = '\0';
  return false;
}

static inline bool exists(const char *path) {
  struct stat status;
  return stat(path, &status) == 0;
}

/* Whether two paths lead to one file, as the dynamic loader would judge. */
static inline bool same_file(const char *one, const char *other) {
  struct stat a, b;
  if (strcmp(one, other) == 0) return true;
  return stat(one, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

#endif
