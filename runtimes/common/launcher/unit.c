/* The whole launcher as one translation unit. */
#include "../core/unit.c"

#include "command.c"
#include "main.c"
#include "marks.c"
#include "start.c"
#include "trace.c"
#include "trace_file.c"
#include "witness.c"
