/* Finds a sandbox in Bazel's runfiles, and loads it against a fake driver.
 * Arguments: the fake driver's path, and perhaps the runfiles path of a sandbox. */
#define _GNU_SOURCE
#include <cuda.h>
#include <dlfcn.h>
#include <gpu_sandbox.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#pragma weak cuDriverGetVersion

static char error[GPU_SANDBOX_ERROR_SIZE];

#define CHECK(condition) \
  if (!(condition)) fprintf(stderr, "line %d: %s\n%s\n", __LINE__, #condition, error), exit(1)

int main(int argc, char **argv) {
  const char *named = argc > 2 ? argv[2] : NULL;
  CHECK(argc > 1 && setenv("GPU_SANDBOX_DRIVER", realpath(argv[1], NULL), 1) == 0);
  CHECK(chdir("/") == 0); /* So that only the runfiles can help. */

  char *root = gpu_sandbox_find(named, error, sizeof error);
  CHECK(root && strstr(root, named ? strrchr(named, '/') : "runtimes/cuda/sandbox"));
  CHECK(gpu_sandbox_load(named, error, sizeof error));
  int version = 0;
  CHECK(cuDriverGetVersion(&version) == CUDA_SUCCESS && version == 99000);

  /* cuSPARSE needs nvJitLink, and in runfiles each is a link to a file elsewhere. */
  void *cusparse = gpu_sandbox_open(named, "libcusparse.so", error, sizeof error);
  if (named) {
    CHECK(!cusparse && strstr(error, "component libcusparse"));
  } else {
    Dl_info found;
    CHECK(cusparse && dladdr(dlsym(cusparse, "nvJitLinkVersion"), &found));
    CHECK(strncmp(found.dli_fname, root, strlen(root)) == 0);
  }
  free(root);
  return 0;
}
