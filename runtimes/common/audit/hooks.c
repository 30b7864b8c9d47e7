/* What glibc calls: see rtld-audit(7). There is no hook for symbols, so calls cost nothing. */
#include "audit.h"

static struct policy policy;
static bool seals_process; /* Else it only warns. */
static bool started;       /* The program's own libraries are all loaded. */
static char **arguments;
static char ***program_environ;

__attribute__((constructor)) static void keep_arguments(int argc, char **argv) {
  (void)argc;
  arguments = argv;
}

/* This library's libc has an `environ` of its own, which misses what the program sets. */
static void follow_environment(void) {
  if (program_environ) environ = *program_environ;
}

/* A cookie starts as its object's link map, where the program itself has no name. */
static const char *path_of_cookie(const uintptr_t *cookie) {
  static char program[PATH_MAX];
  const char *path = path_of_handle((void *)*cookie);
  if (path[0]) return path;
  return program[0] || realpath("/proc/self/exe", program) ? program : "the program";
}

EXPORTED unsigned la_version(unsigned version) {
  Dl_info self;
  const char *seal = setting("GPU_SANDBOX_SEAL");
  seals_process = !seal || strcmp(seal, "plugin") != 0;
  char folder[PATH_MAX]; /* Only the folder is resolved: in a runfiles tree the file is a link. */
  if (!dladdr(&policy, &self) || !copy_text(folder, sizeof folder, self.dli_fname) ||
      !to_parent(folder) || !realpath(folder, policy.folder)) {
    strcpy(policy.folder, "the audit library's folder");
  }
  const char *problem = read_policy(&policy);
  if (!problem) return version; /* These hooks are the same in every version. */
  warn_once("%s/" POLICY_FILE " cannot be read (%s), so this program cannot be sealed. Check the "
            "sandbox with `gpu-sandbox verify`", policy.folder, problem);
  if (seals_process) _exit(EXIT_FAILURE);
  return 0;
}

EXPORTED char *la_objsearch(const char *name, uintptr_t *cookie, unsigned stage) {
  if (!seals_process) return (char *)name;
  follow_environment();
  return (char *)(stage == LA_SER_ORIG ? redirect : check_candidate)(&policy, name, path_of_cookie(cookie));
}

/* One warning a process, since a framework that brings its own CUDA brings twenty libraries. */
static void warn_of_foreign(const char *path) {
  static bool warned;
  if (warned || !is_foreign(&policy, path) || belongs_to_profiler(&policy, path)) return;
  warned = true;
  warn_once("%s was loaded from outside the sandbox's %s. %s", path, policy.folder,
            seals_process ? "The seal does not see dlmopen with a path: pass the name alone"
                          : "The plugin seal covers only the PJRT plugin. Run with `--seal process` "
                            "to take every GPU library from the sandbox");
}

EXPORTED unsigned la_objopen(struct link_map *object, Lmid_t space, uintptr_t *cookie) {
  const char *path = object->l_name;
  (void)cookie;
  if (!strchr(path, '/')) return 0;
  follow_environment();
  if (!started && space == LM_ID_BASE) make_room_for_tls(path, arguments);
  if (is_private_copy(&policy, path) && !is_bundled(&policy, path) && !is_allowed(path)) {
    warn_once("%s is a package's private copy of a GPU library, so it does not come from the sandbox. "
              "Set GPU_SANDBOX_ALLOW=%s to accept this", path, base_name(path));
  } else if (is_plugin(&policy, path) && !is_bundled(&policy, path) && !is_allowed(path)) {
    warn_once("%s was loaded in place of the sandbox's plugin. Python skips the sandbox's start-up hook "
              "under -I, -E or -S, or behind another sitecustomize. Run with `--seal process`, or call "
              "gpu_sandbox.activate", path);
  } else {
    warn_of_foreign(path);
  }
  return 0;
}

EXPORTED void la_activity(uintptr_t *cookie, unsigned activity) {
  (void)cookie;
  if (activity == LA_ACT_CONSISTENT) started = true;
}

EXPORTED void la_preinit(uintptr_t *cookie) { program_environ = dlsym((void *)*cookie, "environ"); }
