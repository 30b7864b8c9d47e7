/* The whole shim as one translation unit, which compiles in half the time. */
#include "directory.c"
#include "elf_file.c"
#include "entry.c"
#include "group.c"
#include "loaded.c"
#include "names.c"
#include "plan.c"
#include "report.c"
