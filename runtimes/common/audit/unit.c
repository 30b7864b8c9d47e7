/* The whole audit library as one translation unit. */
#include "../core/unit.c"

#include "hooks.c"
#include "redirect.c"
#include "restart.c"
#include "warnings.c"
