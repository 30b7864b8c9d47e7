/* What the plugin's dlopen can reach: what the sandbox has, and no other CUDA library. */
#include <dlfcn.h>
#include <stdio.h>

const char *zlibVersion(void);

static int failed(const char *what) {
  const char *reason = dlerror();
  fprintf(stderr, "%s: %s\n", what, reason ? reason : "no error");
  return 1;
}

int main(void) {
  void *plugin = dlopen("./sandbox/lib/libpjrt_cuda.so", RTLD_NOW);
  if (!plugin || !dlsym(plugin, "GetPjrtApi")) return failed("the plugin");
  void *(*sealed_open)(const char *, int) = dlsym(plugin, "zmlxcuda_dlopen");
  if (!sealed_open) return failed("the shim");
  if (!sealed_open("libnvrtc.so", RTLD_NOW)) return failed("NVRTC, which is bundled");
  if (sealed_open("libcublas.so.13", RTLD_NOW)) return failed("cuBLAS, which was left out, loaded");
  printf("sealed; zlib %s\n", zlibVersion());
  return 0;
}
