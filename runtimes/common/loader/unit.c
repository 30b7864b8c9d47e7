/* The whole loader as one translation unit. */
#include "../core/unit.c"

#include "cuda_driver.c"
#include "find.c"
#include "load.c"
#include "runfiles.c"
#include "tools.c"
