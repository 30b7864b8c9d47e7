/* Warnings on standard error, and errors for the caller. */
#include "core.h"

/* Remembers texts by their hash, without a lock. When the table is full, all are new. */
bool is_new(const char *text) {
  static uint64_t seen[256];
  uint64_t hash = hash_of(text);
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

void warn_once(const char *format, ...) {
  char *text;
  va_list arguments;
  va_start(arguments, format);
  int length = vasprintf(&text, format, arguments);
  va_end(arguments);
  if (length < 0) return;
  if (is_new(text)) write_line(STDERR_FILENO, text, ".");
  free(text);
}

bool fail(struct sandbox *sandbox, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  if (sandbox->error) vsnprintf(sandbox->error, sandbox->error_size, format, arguments);
  va_end(arguments);
  return false;
}
