/* What glibc calls: see rtld-audit(7). There is no hook for symbols, so calls cost nothing. */
#include "audit.h"

static struct sandbox sandbox;
static struct decision decision;
static bool has_program; /* Before it, other audit libraries are loaded, and no cookie is valid. */
static bool started;     /* The program's own libraries are all loaded. */
static char **arguments;
static char ***program_environ;

/* A hook's arguments and result, while it runs on another stack. */
static struct link_map *subject;
static const char *library;
static bool is_as_asked, is_in_base_namespace;
static uint64_t last_passed; /* The hash of the last name that was left to the dynamic loader. */

__attribute__((constructor)) static void keep_arguments(int argc, char **argv) {
  (void)argc;
  arguments = argv;
}

static bool find_served_sandbox(void) {
  Dl_info self;
  char folder[PATH_MAX], above[PATH_MAX], variable[NAME_MAX] = "";
  /* Only the folder is resolved: in a runfiles tree the file is a link. */
  if (dladdr(&sandbox, &self) && folder_of(folder, self.dli_fname)) {
    if (!join_path(above, folder, "..") || !realpath(above, sandbox.programs)) return false;
  }
  const struct runtime *runtime = runtime_in(sandbox.programs);
  if (runtime) name_of_served_variable(runtime, variable);
  const char *root = has_file(folder, POLICY_FILE) ? sandbox.programs : setting(variable);
  return root && copy_text(sandbox.root, sizeof sandbox.root, root);
}

EXPORTED unsigned la_version(unsigned version) {
  if (!find_served_sandbox()) {
    fail(&sandbox.problem, "LD_AUDIT", "names %s" AUDIT_LIBRARY ", which cannot find its sandbox",
         sandbox.programs);
    advise(&sandbox.problem, "Start this program with `gpu-sandbox run`, or pass it the "
                             "GPU_SANDBOX_* variables too.");
  } else if (read_sandbox(&sandbox)) {
    stop_if_trimmed_tool(&sandbox);
    step_aside_for_valgrind(&sandbox, arguments);
    return version; /* These hooks are the same in every version. */
  }
  tell_once(&sandbox.problem);
  _exit(EXIT_FAILURE);
}

/* This library's libc has an `environ` of its own, which misses what the program sets. */
static void follow_environment(void) {
  if (program_environ) environ = *program_environ;
}

/* The program itself has no name in its link map. */
static const char *path_of_subject(void) {
  static char program[PATH_MAX];
  if (subject->l_name[0]) return subject->l_name;
  return program[0] || realpath("/proc/self/exe", program) ? program : "the program";
}

static void redirect(void) {
  static char *refusal;
  struct policy *policy = &sandbox.policy;
  const char *name = library, *caller = path_of_subject();
  follow_environment();
  if (is_as_asked && is_matched(policy, "driver", name)) {
    library = file_of_driver(&sandbox, name, caller);
    return;
  }
  struct request request = {name, caller, is_as_asked && is_bundled(policy, caller)};
  enum source source = decide(policy, request, &decision);
  if (decision.warn) tell_once(&decision.problem);
  if (source == FROM_SANDBOX) {
    log_line("%s asked for %s: %s (sandbox)", caller, name, decision.path);
    library = decision.path;
  } else if (source == REFUSED) {
    log_line("%s asked for %s: refused (%s)", caller, name, decision.problem.cause);
    free(refusal);
    library = refusal = path_quoting_refusal(policy, name, &decision.problem);
  } else {
    last_passed = hash_of(base_name(name));
  }
}

/* Called with the name that was asked for, and then with each file that the search comes to. */
EXPORTED char *la_objsearch(const char *name, uintptr_t *cookie, unsigned stage) {
  if (!has_program) return (char *)name;
  subject = (struct link_map *)*cookie; /* A cookie starts as its object's link map. */
  library = name;
  is_as_asked = stage == LA_SER_ORIG;
  call_with_large_stack(redirect);
  return (char *)library;
}

static void examine(void) {
  const char *path = subject->l_name;
  follow_environment();
  if (!started && is_in_base_namespace) make_room_for_tls(path, arguments);
  note_if_driver(path);
  warn_if_unsealed(&sandbox.policy, path);
  if (hash_of(base_name(path)) != last_passed && is_foreign(&sandbox.policy, path) &&
      !belongs_to_profiler(&sandbox.policy, path)) {
    warn_once("%s was loaded from outside the sandbox. The seal does not see dlmopen with a path: "
              "pass the name alone.",
              path);
  }
}

EXPORTED unsigned la_objopen(struct link_map *opened, Lmid_t space, uintptr_t *cookie) {
  (void)cookie;
  subject = opened;
  is_in_base_namespace = space == LM_ID_BASE;
  has_program |= !opened->l_name[0];
  if (has_program && strchr(opened->l_name, '/')) call_with_large_stack(examine);
  return 0;
}

EXPORTED void la_activity(uintptr_t *cookie, unsigned activity) {
  (void)cookie;
  if (activity == LA_ACT_CONSISTENT) started = has_program;
}

EXPORTED void la_preinit(uintptr_t *cookie) { program_environ = dlsym((void *)*cookie, "environ"); }
