/* clang includes cuRAND's header of this name in every CUDA source. This one is found only where
 * the target does not depend on cuRAND. Sources have come to rely on what the real one includes. */
#include <stdlib.h>
#include <string.h>
