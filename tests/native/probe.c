/* Runs the steps on its command line and prints a line for each that has a result. A C program, so
 * that it starts with an empty environment, on an old glibc and in a bare root. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *shim, *loader, *last;
static void *(*entry)(const char *, int);
static int flags = RTLD_LAZY;
static char error[4096];

static void *need(void *handle, const char *name) {
  void *symbol = handle ? dlsym(handle, name) : NULL;
  if (symbol) return symbol;
  fprintf(stderr, "probe: no %s: %s\n", name, dlerror());
  exit(2);
}

static void *show(void *handle, const char *message) {
  if (handle) printf("%s\n", ((struct link_map *)handle)->l_name);
  else printf("error: %s\n", message ? message : dlerror() ?: "none");
  return handle;
}

static void list_mapped(void) {
  char line[8192];
  FILE *maps = fopen("/proc/self/maps", "r");
  while (fgets(line, sizeof line, maps)) {
    if (strchr(line, '/')) printf("mapped %s", strchr(line, '/'));
  }
}

static void show_api(const void *api) {
  /* A PJRT_Api starts with its size, a pointer, and a version that starts likewise. */
  const int *version = api ? (const int *)((const char *)api + 32) : NULL;
  if (api) printf("PJRT %d.%d\n", version[0], version[1]);
  else printf("error: %s\n", error);
}

static void compile_with_nvrtc(const char *source) {
  void *program;
  size_t size = 0;
  const char *options[] = {"-arch=sm_90"};
  int (*create)(void **, const char *, const char *, int, void *, void *) = need(last, "nvrtcCreateProgram");
  int (*compile)(void *, int, const char **) = need(last, "nvrtcCompileProgram");
  int (*cubin_size)(void *, size_t *) = need(last, "nvrtcGetCUBINSize");
  int status = create(&program, source, "kernel.cu", 0, NULL, NULL) ?: compile(program, 1, options);
  if (status == 0) cubin_size(program, &size);
  printf("nvrtc %d %s\n", status, size ? "cubin" : "nothing");
}

int main(int argc, char **argv) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  for (int i = 1; i < argc; i++) {
    char *step = argv[i], *value = strchr(step, '=');
    if (value) *value++ = '\0';
#define STEP(name) else if (strcmp(step, name) == 0)
    if (0) {}
    STEP("shim") {
      shim = dlopen(value, RTLD_NOW);
      entry = need(shim, strstr(value, "zmlxrocm") ? "zmlxrocm_dlopen" : "zmlxcuda_dlopen");
    }
    STEP("loader") loader = dlopen(value, RTLD_NOW);
    STEP("flags") flags = atoi(value);
    STEP("open") last = show(entry(value, flags), NULL);
    STEP("dlopen") last = show(dlopen(value, flags), NULL);
    STEP("use") last = dlopen(value, RTLD_LAZY | RTLD_NOLOAD);
    STEP("close") dlclose(last);
    STEP("adopt") ((int (*)(void *))need(shim, "zmlxcuda_dlopen_adopt"))(last);
    STEP("call") printf("%s\n", ((const char *(*)(void))need(last, value))());
    STEP("status") printf("%d\n", ((int (*)(void *))need(last, value))(calloc(1, 4096)));
    STEP("global") puts(dlsym(RTLD_DEFAULT, value) ? "global" : "local");
    STEP("load") show_api(((void *(*)(char *, char *, size_t))need(loader, "gpu_sandbox_load"))(value, error, sizeof error));
    STEP("api") show_api(((void *(*)(void))need(last, "GetPjrtApi"))());
    STEP("library") {
      void *(*open)(char *, char *, char *, size_t) = need(loader, "gpu_sandbox_open");
      last = show(open(NULL, value, error, sizeof error), error);
    }
    STEP("find") puts(((char *(*)(char *, char *, size_t))need(loader, "gpu_sandbox_find"))(value, error, sizeof error) ?: error);
    STEP("nvrtc") compile_with_nvrtc(value);
    STEP("getenv") puts(getenv(value) ?: "unset");
    STEP("putenv") putenv(value);
    STEP("chdir") { if (chdir(value)) return 2; }
    STEP("mapped") list_mapped();
    STEP("uid") printf("%d\n", (int)getuid());
    /* Any other step is a function of the last library that opens `value`. */
    else show(((void *(*)(const char *))need(last, step))(value), NULL);
  }
  return 0;
}
