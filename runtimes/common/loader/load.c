/* The functions of gpu_sandbox.h. */
#include "../include/gpu_sandbox.h"
#include "loader.h"

bool gsb_fail(struct gsb_sandbox *sandbox, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  if (sandbox->error) vsnprintf(sandbox->error, sandbox->error_size, format, arguments);
  va_end(arguments);
  return false;
}

/* The shim can only wrap its reason in one of glibc's messages; this takes it out again. */
static void fail_as_dlerror(struct gsb_sandbox *sandbox, const char *name) {
  static const char MARK[] = " (gpu-sandbox: ";
  const char *message = dlerror();
  const char *start = message ? strstr(message, MARK) : NULL;
  const char *end = start ? strrchr(start, ')') : NULL;
  if (end) {
    start += strlen(MARK);
    gsb_fail(sandbox, "%.*s.", (int)(end - start), start);
  } else {
    gsb_fail(sandbox, "%s. Check the name, and the sandbox with `gpu-sandbox verify`.",
             message ? message : name);
  }
}

/* Folders are compared, not files: Bazel may hard-link one shim into several sandboxes. */
static bool is_in_folder_of(const char *file, const char *other) {
  char one[PATH_MAX], two[PATH_MAX];
  if (!copy_text(two, sizeof two, other) || !to_parent(two)) return false;
  if (copy_text(one, sizeof one, file) && to_parent(one) && same_file(one, two)) return true;
  return realpath(file, one) && to_parent(one) && same_file(one, two);
}

/* The plugin binds to the first shim of its soname, and so to that shim's sandbox. */
static void *open_shim(struct gsb_sandbox *sandbox) {
  char path[PATH_MAX];
  join_path(path, sandbox->root, sandbox->runtime->shim);
  void *shim = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!shim) {
    fail_as_dlerror(sandbox, path);
    return NULL;
  }
  void *first = dlopen(base_name(path), RTLD_NOW | RTLD_NOLOAD);
  if (!first) first = shim;
  if (is_in_folder_of(path_of_handle(first), path)) return first;
  gsb_fail(sandbox, "%s: cannot be loaded, since this process already holds %s. Use one %s sandbox "
           "in each process.", sandbox->root, path_of_handle(first), sandbox->runtime->name);
  return NULL;
}

static void *open_in_sandbox(struct gsb_sandbox *sandbox, const char *name, bool needs_driver) {
  log_line("the sandbox is %s", sandbox->root);
  void *shim = open_shim(sandbox), *(*entry)(const char *, int);
  if (!shim) return NULL;
  bool is_cuda = strcmp(sandbox->runtime->name, "cuda") == 0;
  if (is_cuda && !gsb_open_cuda_driver(sandbox, needs_driver)) return NULL;
  if (!gsb_set_environment(sandbox)) return NULL;
  *(void **)&entry = dlsym(shim, sandbox->runtime->entry);
  void *library = entry ? entry(name, RTLD_NOW | RTLD_LOCAL) : NULL;
  if (!library) fail_as_dlerror(sandbox, name);
  return library;
}

static bool begin(struct gsb_sandbox *sandbox, const char *directory, char *error, size_t size) {
  sandbox->error = error;
  sandbox->error_size = size;
  if (error && size) error[0] = '\0';
  return gsb_find(sandbox, directory);
}

const struct PJRT_Api *gpu_sandbox_load(const char *directory, char *error, size_t error_size) {
  struct gsb_sandbox sandbox;
  char path[PATH_MAX];
  if (!begin(&sandbox, directory, error, error_size)) return NULL;
  if (!join_path(path, sandbox.root, sandbox.runtime->plugin) || !exists(path)) {
    gsb_fail(&sandbox, "%s: has no %s. Build it with a plugin, or call gpu_sandbox_open.",
             sandbox.root, sandbox.runtime->plugin);
    return NULL;
  }
  void *plugin = open_in_sandbox(&sandbox, path, true);
  if (!plugin) return NULL;
  const struct PJRT_Api *(*get_api)(void);
  *(void **)&get_api = dlsym(plugin, "GetPjrtApi");
  const struct PJRT_Api *api = get_api ? get_api() : NULL;
  if (!api) gsb_fail(&sandbox, "%s: GetPjrtApi is missing or gave nothing. Bundle a PJRT plugin.", path);
  return api;
}

void *gpu_sandbox_open(const char *directory, const char *library, char *error, size_t error_size) {
  struct gsb_sandbox sandbox;
  if (!begin(&sandbox, directory, error, error_size)) return NULL;
  if (!library || !library[0]) {
    gsb_fail(&sandbox, "gpu_sandbox_open: no library is named. Pass a name such as \"libnvrtc.so\".");
    return NULL;
  }
  bool is_driver = strcmp(library, GSB_CUDA_DRIVER) == 0 || strcmp(library, "libcuda.so") == 0;
  return open_in_sandbox(&sandbox, is_driver ? GSB_CUDA_DRIVER : library, is_driver);
}

char *gpu_sandbox_find(const char *directory, char *error, size_t error_size) {
  struct gsb_sandbox sandbox;
  return begin(&sandbox, directory, error, error_size) ? strdup(sandbox.root) : NULL;
}
