/* The whole tracer as one translation unit. */
#include "../core/unit.c"

#include "entry.c"
#include "hooks.c"
#include "libc.c"
#include "libraries.c"
