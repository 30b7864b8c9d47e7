/* The functions of gpu_sandbox.h. */
#include "../include/gpu_sandbox.h"
#include "loader.h"

/* The shim can only wrap its reason in one of glibc's messages; this takes it out again. */
static void fail_as_dlerror(struct sandbox *sandbox, const char *name) {
  const char *message = dlerror();
  const char *start = message ? strstr(message, REFUSAL_MARK) : NULL;
  const char *end = start ? strrchr(start, ')') : NULL;
  if (end) {
    start += strlen(REFUSAL_MARK);
    fail(sandbox, "%.*s.", (int)(end - start), start);
  } else {
    fail(sandbox, "%s. Check the name, and the sandbox with `gpu-sandbox verify`.",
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
static void *open_shim(struct sandbox *sandbox) {
  char path[PATH_MAX];
  join_path(path, sandbox->root, sandbox->policy.runtime->shim);
  void *shim = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!shim) {
    fail_as_dlerror(sandbox, path);
    return NULL;
  }
  void *first = dlopen(base_name(path), RTLD_NOW | RTLD_NOLOAD);
  if (!first) first = shim;
  if (is_in_folder_of(path_of_handle(first), path)) return first;
  fail(sandbox,
       "%s: cannot be loaded, since this process already holds %s. Use one %s sandbox "
       "in each process.",
       sandbox->root, path_of_handle(first), sandbox->policy.runtime->name);
  return NULL;
}

static void *open_in_sandbox(struct sandbox *sandbox, const char *name, bool needs_driver) {
  const struct runtime_rule *runtime = sandbox->policy.runtime;
  log_line("the sandbox is %s", sandbox->root);
  void *shim = open_shim(sandbox), *(*entry)(const char *, int);
  if (!shim) return NULL;
  if (strcmp(runtime->name, "cuda") == 0 && !open_cuda_driver(sandbox, needs_driver)) return NULL;
  const char *seal = setting("GPU_SANDBOX_SEAL");
  if (!set_environment(sandbox, seal ? seal : "plugin")) return NULL;
  if (same_stem(name, runtime->plugin) && !prepare_tools(sandbox)) return NULL;
  *(void **)&entry = dlsym(shim, runtime->entry);
  void *library = entry ? entry(name, RTLD_NOW | RTLD_LOCAL) : NULL;
  if (!library) fail_as_dlerror(sandbox, name);
  return library;
}

static const struct PJRT_Api *load_plugin(struct sandbox *sandbox) {
  const char *file = sandbox->policy.runtime->plugin;
  char path[PATH_MAX];
  if (!join_path(path, sandbox->root, file) || !exists(path)) {
    if (is_trimmed(&sandbox->policy, file)) {
      fail(sandbox, "%s: was trimmed. " TRACE_AGAIN ".", path);
    } else {
      fail(sandbox, "%s: has no %s. Build it with a plugin, or call gpu_sandbox_open.",
           sandbox->root, file);
    }
    return NULL;
  }
  void *plugin = open_in_sandbox(sandbox, path, true);
  if (!plugin) return NULL;
  const struct PJRT_Api *(*get_api)(void);
  *(void **)&get_api = dlsym(plugin, "GetPjrtApi");
  const struct PJRT_Api *api = get_api ? get_api() : NULL;
  if (!api) fail(sandbox, "%s: GetPjrtApi is missing or gave nothing. Bundle a PJRT plugin.", path);
  return api;
}

static void *open_named(struct sandbox *sandbox, const char *library) {
  if (!library || !library[0]) {
    fail(sandbox, "gpu_sandbox_open: no library is named. Pass a name such as \"libnvrtc.so\".");
    return NULL;
  }
  bool wants_driver = strcmp(library, CUDA_DRIVER) == 0 || strcmp(library, "libcuda.so") == 0;
  return open_in_sandbox(sandbox, wants_driver ? CUDA_DRIVER : library, wants_driver);
}

/* Whatever it returns, free the policy afterwards. */
static bool begin(struct sandbox *sandbox, const char *directory, char *error, size_t size) {
  *sandbox = (struct sandbox){.error = error, .error_size = size};
  if (error && size) error[0] = '\0';
  return find_sandbox(sandbox, directory) && read_sandbox(sandbox);
}

const struct PJRT_Api *gpu_sandbox_load(const char *directory, char *error, size_t error_size) {
  struct sandbox sandbox;
  const struct PJRT_Api *api =
      begin(&sandbox, directory, error, error_size) ? load_plugin(&sandbox) : NULL;
  free_policy(&sandbox.policy);
  return api;
}

void *gpu_sandbox_open(const char *directory, const char *library, char *error, size_t error_size) {
  struct sandbox sandbox;
  void *handle =
      begin(&sandbox, directory, error, error_size) ? open_named(&sandbox, library) : NULL;
  free_policy(&sandbox.policy);
  return handle;
}

char *gpu_sandbox_find(const char *directory, char *error, size_t error_size) {
  struct sandbox sandbox;
  char *root = begin(&sandbox, directory, error, error_size) ? strdup(sandbox.root) : NULL;
  free_policy(&sandbox.policy);
  return root;
}
