#include <unistd.h>

#include "tests/rules/elf/vendor.h"

/* The edited library links and loads, and it and the data are in the runfiles. */
int main(void) {
  const char *library = "tests/rules/elf/renamed.patchelf/librenamed.so.1";
  return answer() != 42 || access(DATA, R_OK) || access(library, R_OK);
}
