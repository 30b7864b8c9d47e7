/* With any audit library, glibc sizes each thread's static TLS before it has seen the program's
 * libraries, so theirs must fit in a reserve. Since 2.32 a tunable sets the reserve. */
#include "core.h"

#include <gnu/libc-version.h>

#define TLS_TUNABLE "glibc.rtld.optional_static_tls="
/* The reserve comes out of every thread's stack, so it is kept small. jemalloc fits in the spare.
 */
enum { GLIBC_TLS_RESERVE = 512, SPARE_TLS = 4096 };

bool glibc_is_at_least(const char *version) {
  return strverscmp(gnu_get_libc_version(), version) >= 0;
}

size_t reserved_tls(void) {
  size_t bytes = GLIBC_TLS_RESERVE;
  const char *list = glibc_is_at_least("2.32") ? setting("GLIBC_TUNABLES") : NULL;
  for (; list && (list = strstr(list, TLS_TUNABLE)); list++) {
    bytes = strtoul(list + strlen(TLS_TUNABLE), NULL, 0);
  }
  return bytes;
}

/* Makes room for `needed` bytes in the programs that start from now on. The last setting wins. */
bool reserve_tls(size_t needed) {
  const char *before = setting("GLIBC_TUNABLES");
  char *after;
  if (!glibc_is_at_least("2.32")) return false;
  if (reserved_tls() >= needed + SPARE_TLS) return true;
  if (asprintf(&after, "%s%s" TLS_TUNABLE "%zu", before ? before : "", before ? ":" : "",
               needed + SPARE_TLS) < 0) {
    return false;
  }
  bool done = setenv("GLIBC_TUNABLES", after, 1) == 0;
  free(after);
  return done;
}
