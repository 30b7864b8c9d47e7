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
  char folder[PATH_MAX]; /* Only the folder is resolved: in a runfiles tree the file is a link. */
  if (!dladdr(&policy, &self) || !copy_text(folder, sizeof folder, self.dli_fname) ||
      !to_parent(folder) || !realpath(folder, policy.folder)) {
    strcpy(policy.folder, "the audit library's folder");
  }
  const char *problem = read_policy(&policy), *seal = setting("GPU_SANDBOX_SEAL");
  seals_process = strcmp(seal ? seal : default_seal(&policy), "plugin") != 0;
  if (!problem) return version; /* These hooks are the same in every version. */
  warn_once("%s/" POLICY_FILE " cannot be read (%s), so this program cannot be sealed. Check the "
            "sandbox with `gpu-sandbox verify`",
            policy.folder, problem);
  if (seals_process) _exit(EXIT_FAILURE);
  return 0;
}

EXPORTED char *la_objsearch(const char *name, uintptr_t *cookie, unsigned stage) {
  if (!seals_process) return (char *)name;
  follow_environment();
  return (char *)(stage == LA_SER_ORIG ? redirect : check_candidate)(&policy, name,
                                                                     path_of_cookie(cookie));
}

EXPORTED unsigned la_objopen(struct link_map *object, Lmid_t space, uintptr_t *cookie) {
  const char *path = object->l_name;
  (void)cookie;
  if (!strchr(path, '/')) return 0;
  follow_environment();
  if (!started && space == LM_ID_BASE) make_room_for_tls(path, arguments);
  warn_if_unsealed(&policy, path, seals_process);
  return 0;
}

EXPORTED void la_activity(uintptr_t *cookie, unsigned activity) {
  (void)cookie;
  if (activity == LA_ACT_CONSISTENT) started = true;
}

EXPORTED void la_preinit(uintptr_t *cookie) { program_environ = dlsym((void *)*cookie, "environ"); }
