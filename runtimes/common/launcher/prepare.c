/* Finds the launcher's sandbox, and sets the variables that seal a command and its children. */
#include "launcher.h"

#include <sys/auxv.h>

#define PYTHON_HOOK "/gpu_sandbox/clients/startup"
enum { MAX_LINKS = 40 };

/* Follows one link at a time: in a runfiles tree each file is a link to a different place. */
bool find_own_sandbox(struct sandbox *sandbox) {
  char path[PATH_MAX], folder[PATH_MAX], next[PATH_MAX];
  const char *started = (const char *)getauxval(AT_EXECFN);
  bool going = started && (started[0] == '/' ? copy_text(path, sizeof path, started)
                                             : join_path(path, ".", started));
  for (int links = 0; going && links < MAX_LINKS; links++) {
    strcpy(folder, path);
    to_parent(folder);
    if (join_path(next, folder, "..") && realpath(next, sandbox->root) &&
        join_path(next, sandbox->root, "lib") && has_policy_file(next)) {
      return read_sandbox(sandbox);
    }
    ssize_t length = readlink(path, next, sizeof next - 1);
    if (length < 0) break;
    next[length] = '\0';
    going = next[0] == '/' ? copy_text(path, sizeof path, next) : join_path(path, folder, next);
  }
  return fail(sandbox,
              "%s: is not in a sandbox: there is no ../lib/" POLICY_FILE ". Run the launcher "
              "in the sandbox's bin folder, or a symbolic link to it.",
              started ? started : "the launcher");
}

/* An entry of an outer launcher. One for the other vendor's sandbox stays in LD_AUDIT. */
static bool is_outer_entry(const struct sandbox *sandbox, const char *entry) {
  char folder[PATH_MAX];
  if (ends_with(entry, PYTHON_HOOK)) return true;
  return ends_with(entry, AUDIT_LIBRARY) && copy_text(folder, sizeof folder, entry) &&
         to_parent(folder) && has_file(folder, base_name(sandbox->policy.runtime->shim));
}

/* Sets the list `name` to `first`, the user's own entries and `last`. Either may be null. */
static bool set_list(struct sandbox *sandbox, const char *name, const char *first,
                     const char *last) {
  char entry[PATH_MAX], *list = NULL;
  size_t size;
  FILE *stream = open_memstream(&list, &size);
  if (!stream) return fail(sandbox, "%s: cannot be set: %s.", name, strerror(errno));
  if (first) fprintf(stream, ":%s", first);
  for (const char *rest = setting(name); next_item(&rest, ":", entry);) {
    if (!is_outer_entry(sandbox, entry)) fprintf(stream, ":%s", entry);
  }
  if (last) fprintf(stream, ":%s", last);
  fclose(stream);
  bool done = size ? set_variable(sandbox, name, list + 1) : !setting(name) || unsetenv(name) == 0;
  free(list);
  return done;
}

static bool set_audit_library(struct sandbox *sandbox, const char *root, bool seals_process) {
  /* Before 2.35, auditing slows every lazily bound call, which is too high a price for a warning.
   * On aarch64 it also loses a register of such a call, so there none may be left. */
  bool lazy_calls_suffer = !glibc_is_at_least("2.35");
  if (lazy_calls_suffer && !seals_process) {
    log_line("this glibc is older than 2.35, so libraries from outside the sandbox get no warning");
    return set_list(sandbox, "LD_AUDIT", NULL, NULL);
  }
  if (lazy_calls_suffer && THIS_MACHINE == EM_AARCH64 &&
      !set_variable(sandbox, "LD_BIND_NOW", "1")) {
    return false;
  }
  /* glibc would only warn of an audit library that it cannot load, and run the command unsealed. */
  char path[PATH_MAX];
  struct elf_facts facts = {0};
  join_path(path, root, AUDIT_LIBRARY + 1);
  const char *problem = read_elf(path, &facts);
  free_elf(&facts);
  if (problem) {
    return fail(sandbox,
                "%s: cannot be loaded, so the command cannot be sealed: %s. Check the "
                "sandbox with `gpu-sandbox verify`.",
                path, problem);
  }
  reserve_tls(0); /* Where that fails, the audit library tells the programs that it may hurt. */
  return set_list(sandbox, "LD_AUDIT", NULL, path); /* Last, so that no other undoes its choice. */
}

bool prepare_environment(struct sandbox *sandbox, const char *seal) {
  char root[PATH_MAX], hook[PATH_MAX];
  if (!find_short_path(sandbox, root)) return false;
  bool has_hook = has_file(sandbox->root, sandbox->policy.runtime->plugin) &&
                  join_path(hook, root, "lib/python" PYTHON_HOOK) && exists(hook);
  return check_tools(sandbox) && set_audit_library(sandbox, root, strcmp(seal, "process") == 0) &&
         set_list(sandbox, "PYTHONPATH", has_hook ? hook : NULL, NULL) &&
         set_environment(sandbox, seal) && set_variable(sandbox, "GPU_SANDBOX_SEAL", seal) &&
         set_variable(sandbox, "GPU_SANDBOX_DIR", sandbox->root);
}
