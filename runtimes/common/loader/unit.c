/* The whole loader as one translation unit, which compiles in half the time. */
#include "cuda_driver.c"
#include "environment.c"
#include "find.c"
#include "load.c"
#include "runfiles.c"
