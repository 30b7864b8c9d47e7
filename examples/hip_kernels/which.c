/* Says which embedded code object a GPU would get: bazel run :which -- gfx90a:sramecc+:xnack- */
#include <stdio.h>

#include "kernels.h"

int main(int argc, char **argv) {
  const gpu_kernel_image *image = argc == 2 ? hip_kernels_select(&kernels_saxpy, argv[1]) : NULL;
  if (!image) {
    fprintf(stderr, "Name a GPU that BUILD.bazel lists, as rocminfo prints it.\n");
    return 1;
  }
  printf("%s, %td bytes\n", image->name, image->end - image->begin);
  return 0;
}
