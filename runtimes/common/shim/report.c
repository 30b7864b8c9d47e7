/* How a refusal reaches the user: on standard error, and in dlerror(). */
#include "shim.h"

#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

/* Remembers texts by their FNV-1a hash, without a lock. When the table is full, all are new. */
static bool is_new(const char *text) {
  static uint64_t seen[256];
  uint64_t hash = 0xcbf29ce484222325;
  while (*text) hash = (hash ^ (unsigned char)*text++) * 0x100000001b3;
  for (size_t i = 0; i < sizeof seen / sizeof *seen; i++) {
    uint64_t held = 0;
    if (__atomic_compare_exchange_n(&seen[i], &held, hash, false, __ATOMIC_RELAXED,
                                    __ATOMIC_RELAXED)) {
      return true;
    }
    if (held == hash) return false;
  }
  return true;
}

void shim_warn_once(const char *format, ...) {
  char *text;
  va_list arguments;
  va_start(arguments, format);
  int length = vasprintf(&text, format, arguments);
  va_end(arguments);
  if (length < 0) return;
  if (is_new(text)) write_line(STDERR_FILENO, text, ".");
  free(text);
}

/* glibc offers no way to set dlerror(), but it quotes a path that it could not open. */
void shim_set_dlerror(const char *name, const char *reason) {
  char *path;
  if (asprintf(&path, "%s/%.*s (gpu-sandbox: %s)", shim_directory(), NAME_MAX, base_name(name),
               reason) < 0) {
    return;
  }
  void *handle = dlopen(path, RTLD_NOW | RTLD_NOLOAD);
  if (handle) dlclose(handle);
  free(path);
}
