/* 32 threads open and close libraries through the shim, for the sanitizers to watch.
 * Usage: stress SANDBOX. Exits with 1 at the first wrong answer. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) \
  if (!(condition)) fprintf(stderr, "line %d: %s: %s\n", __LINE__, #condition, dlerror()), exit(1)

enum { THREADS = 32, ROUNDS = 6 };
static void *(*entry)(const char *, int);
static pthread_barrier_t start;
static char long_name[20000], long_base[1000];

static int is_bundled(void *library) {
  const char *(*origin)(void) = library ? dlsym(library, "origin") : NULL;
  return origin && strcmp(origin(), "lib") == 0;
}

static void open_with_nested_load(const char *name, int flags) {
  void *library = entry(name, flags);
  CHECK(is_bundled(library));
  void *(*nested)(const char *) = dlsym(library, "nested");
  void *part = nested("libnvrtc.so.13"), *again = entry(name, RTLD_LAZY | RTLD_NOLOAD);
  CHECK(is_bundled(part) && again == library);
  CHECK(!nested("libnccl.so.2"));
  dlclose(again), dlclose(part), dlclose(library);
}

static void *work(void *number) {
  /* A chain, both ends of a cycle, and a library whose constructor loads. */
  static const char *const names[] = {"libcusolver.so", "libcudnn_ops.so.9.1", "libcudnn_cnn.so", "libcufft.so"};
  pthread_barrier_wait(&start);
  for (long round = (long)number; round < (long)number + ROUNDS; round++) {
    open_with_nested_load(names[round % 4], round % 3 ? RTLD_LAZY : RTLD_NOW | RTLD_GLOBAL);
    CHECK(entry(NULL, RTLD_LAZY));
    CHECK(!entry("libcupti.so", RTLD_LAZY | RTLD_NOLOAD));
    CHECK(!entry(long_name, RTLD_LAZY) && strstr(dlerror(), "longer than"));
    CHECK(!entry(long_base, RTLD_LAZY) && dlerror());
    CHECK(!entry("libcublas.so", RTLD_LAZY) && strstr(dlerror(), "needs libcublasLt"));
  }
  return NULL;
}

static void use_loader(const char *sandbox) {
  char path[5000], error[40];
  snprintf(path, sizeof path, "%s/lib/libgpu_sandbox.so.0", sandbox);
  void *(*load)(const char *, char *, size_t) = dlsym(dlopen(path, RTLD_NOW), "gpu_sandbox_load");
  CHECK(!load(long_name, error, sizeof error) && strlen(error) == sizeof error - 1);
  CHECK(!load(long_name + 1, NULL, 0) && !load("absent/from/runfiles", error, 0));
  CHECK(load(sandbox, error, sizeof error) && load(NULL, NULL, 0));
}

int main(int argc, char **argv) {
  char path[5000];
  pthread_t threads[THREADS];
  CHECK(argc == 2);
  memset(long_name, 'x', sizeof long_name - 1);
  long_name[0] = '/';
  memset(long_base, '1', sizeof long_base - 1);
  memcpy(long_base, "libcudnn_", 9);
  use_loader(argv[1]);
  snprintf(path, sizeof path, "%s/lib/libzmlxcuda.so.0", argv[1]);
  CHECK((entry = dlsym(dlopen(path, RTLD_NOW), "zmlxcuda_dlopen")));
  pthread_barrier_init(&start, NULL, THREADS);
  for (long i = 0; i < THREADS; i++) CHECK(pthread_create(&threads[i], NULL, work, (void *)i) == 0);
  for (long i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  puts("done");
  return 0;
}
