/* Compiles a kernel with NVRTC, which needs no GPU. It knows nothing of the sandbox: it asks for
 * the library by name, and the launcher decides which file that is. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

int main(void) {
  void *nvrtc = dlopen("libnvrtc.so.13", RTLD_NOW);
  if (!nvrtc) {
    fprintf(stderr, "%s\n", dlerror());
    return 1;
  }
  int (*create)(void **, const char *, const char *, int, void *, void *) =
      dlsym(nvrtc, "nvrtcCreateProgram");
  int (*compile)(void *, int, void *) = dlsym(nvrtc, "nvrtcCompileProgram");
  int (*ptx_size)(void *, size_t *) = dlsym(nvrtc, "nvrtcGetPTXSize");

  void *program;
  size_t size;
  if (create(&program, "__global__ void twice(float *x) { *x *= 2; }", "twice.cu", 0, NULL, NULL) ||
      compile(program, 0, NULL) || ptx_size(program, &size)) {
    fputs("NVRTC could not compile the kernel.\n", stderr);
    return 1;
  }
  Dl_info library;
  dladdr(compile, &library);
  printf("%zu bytes of PTX from %s\n", size, library.dli_fname);
  return 0;
}
