/* Sets the variables that seal a command and its children. */
#include "core.h"

#define PYTHON_HOOK "/lib/python/gpu_sandbox/clients/startup"

/* An audit library that lies in no sandbox learns from this variable which one it serves. */
void name_of_served_variable(const struct runtime *runtime, char name[NAME_MAX]) {
  snprintf(name, NAME_MAX, "GPU_SANDBOX_SERVED_%s", runtime->name);
}

/* `library` is AUDIT_LIBRARY or TRACER. */
bool add_audit_library(struct sandbox *sandbox, const char *library) {
  char path[PATH_MAX], name[NAME_MAX + 1];
  /* glibc would only warn of an audit library that it cannot load, and run the command without. */
  join_path(path, sandbox->programs, library + 1);
  const char *problem = read_soname(path, name);
  if (problem) {
    return fail(&sandbox->problem, path, "cannot be loaded, so the command cannot be %s: %s",
                strcmp(library, TRACER) == 0 ? "traced" : "sealed", problem);
  }
  /* Before 2.35, auditing on aarch64 loses a register of each lazily bound call. */
  bool must_bind_now = THIS_MACHINE == EM_AARCH64 && !glibc_is_at_least("2.35");
  if (must_bind_now && !set_variable(sandbox, "LD_BIND_NOW", "1")) return false;
  reserve_tls(0); /* Where that fails, the audit library tells the programs that it may hurt. */
  /* Last, so that no other audit library undoes its choice. */
  return find_short_path(&sandbox->problem, sandbox->programs, path) &&
         set_list(sandbox, "LD_AUDIT", library, path, false);
}

static bool seal_process(struct sandbox *sandbox) {
  char name[NAME_MAX];
  name_of_served_variable(sandbox->policy.runtime, name);
  bool in_sandbox = has_file(sandbox->programs, "lib/" POLICY_FILE);
  if (!in_sandbox && !set_variable(sandbox, name, sandbox->root)) return false;
  return add_audit_library(sandbox, AUDIT_LIBRARY);
}

bool seal_environment(struct sandbox *sandbox, const char *seal) {
  char programs[PATH_MAX];
  if (!check_tools(sandbox)) return false;
  if (!find_short_path(&sandbox->problem, sandbox->programs, programs)) return false;
  bool audit_is_set = seals_process(seal)
                          ? seal_process(sandbox)
                          : set_list(sandbox, "LD_AUDIT", AUDIT_LIBRARY, NULL, false);
  if (!audit_is_set) return false;
  bool has_hook = has_file(programs, PYTHON_HOOK + 1);
  if (!set_list(sandbox, "PYTHONPATH", PYTHON_HOOK, has_hook ? programs : NULL, true)) return false;
  return set_environment(sandbox, seal) && set_variable(sandbox, "GPU_SANDBOX_SEAL", seal) &&
         set_variable(sandbox, "GPU_SANDBOX_DIR", sandbox->root);
}
