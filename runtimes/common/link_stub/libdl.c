/* Stands in for an old libdl.so.2 while linking. It is never shipped or run.
 *
 * A linker notes which file each versioned import came from, and since glibc 2.34 that is libc.
 * Loaders before 2.30 hold it to that: if they reach libc before libdl, the load fails. */
#define OLD_GLIBC_DL(name, version) \
  void stub_##name(void) {}         \
  __asm__(".symver stub_" #name "," #name "@@" version);

#include "../old_glibc.h"
