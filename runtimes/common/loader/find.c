/* Finds the sandbox, in the order that gpu_sandbox.h documents. */
#include "loader.h"

/* Takes `folder` if it has some runtime's shim. Only the folder's own path is resolved: in a
 * runfiles tree its files are links that lead to different places. */
static bool take(struct sandbox *sandbox, const char *folder) {
  for (const char *const *text = gsb_shipped_policies; *text; text++) {
    if (!parse_policy(&sandbox->policy, *text) && has_file(folder, sandbox->policy.runtime->shim) &&
        realpath(folder, sandbox->root)) {
      return true;
    }
  }
  return false;
}

static bool take_beside(struct sandbox *sandbox, const char *file, const char *relative) {
  char folder[PATH_MAX], path[PATH_MAX];
  return copy_text(folder, sizeof folder, file) && to_parent(folder) &&
         join_path(path, folder, relative) && take(sandbox, path);
}

static bool take_runfile(struct sandbox *sandbox, const char *program, const char *name) {
  char path[PATH_MAX];
  return find_runfile(program, name, path) && take(sandbox, path);
}

static bool take_own(struct sandbox *sandbox) {
  Dl_info info;
  void *self;
  char origin[2 * PATH_MAX + 2], path[PATH_MAX];
  /* Linked into a program there is no name, and no origin for dlinfo to copy. */
  if (!dladdr1(gsb_shipped_policies, &info, &self, RTLD_DL_LINKMAP) || !path_of_handle(self)[0]) {
    return false;
  }
  return (path_of_handle(self)[0] == '/' || getcwd(path, sizeof path)) &&
         dlinfo(self, RTLD_DI_ORIGIN, origin) == 0 && join_path(path, origin, "..") &&
         take(sandbox, path);
}

static bool take_default(struct sandbox *sandbox, const char *program) {
  if (take_own(sandbox)) return true;
  /* Runfiles come first: beside a program in bazel-bin there may be a stale or unrelated one. */
  for (const char *const *text = gsb_shipped_policies;
       *text && !parse_policy(&sandbox->policy, *text); text++) {
    char name[NAME_MAX];
    snprintf(name, sizeof name, "rules_gpu_sandbox/runtimes/%s/sandbox",
             sandbox->policy.runtime->name);
    if (take_runfile(sandbox, program, name)) return true;
  }
  return take_beside(sandbox, program, "sandbox") || take_beside(sandbox, program, ".") ||
         take_beside(sandbox, program, "..");
}

bool find_sandbox(struct sandbox *sandbox, const char *directory) {
  char program[PATH_MAX];
  if (!realpath("/proc/self/exe", program)) program[0] = '\0';
  bool given = directory && directory[0];
  if (!given) directory = setting("GPU_SANDBOX_DIR");
  if (!directory) {
    return take_default(sandbox, program) ||
           fail(sandbox,
                "%s: there is no sandbox beside the program or in its runfiles. Name one in "
                "the call or in GPU_SANDBOX_DIR.",
                program[0] ? program : "the program");
  }
  if (take(sandbox, directory)) return true;
  bool relative = directory[0] != '/';
  if (relative &&
      (take_runfile(sandbox, program, directory) || take_beside(sandbox, program, directory))) {
    return true;
  }
  const char *absent = relative
                           ? "is not in the working folder, beside the program or in its runfiles"
                           : "does not exist";
  return fail(sandbox, "%s%.1024s: %s. Name a sandbox made by Bazel or by `gpu-sandbox assemble`.",
              given ? "" : "GPU_SANDBOX_DIR=", directory,
              exists(directory) ? "is not a sandbox: it has no shim in lib/" : absent);
}
