/* Sets the variables of environment.bzl. launch/environment.py does the same for Python. */
#include "core.h"

bool set_variable(struct sandbox *sandbox, const char *name, const char *value) {
  const char *now = getenv(name);
  return (now && strcmp(now, value) == 0) || setenv(name, value, 1) == 0 ||
         fail(sandbox, "%s: cannot be set: %s.", name, strerror(errno));
}

static bool add_flag(struct sandbox *sandbox, const struct variable_rule *variable,
                     const char *value) {
  const char *before = getenv(variable->name);
  char *flags = with_xla_flag(before ? before : "", variable->flag, value);
  bool done = flags ? set_variable(sandbox, variable->name, flags)
                    : fail(sandbox,
                           "%s: is neither flags nor a UTF-8 file of flags of at most 64 "
                           "KiB. Start each flag with two dashes.",
                           variable->name);
  free(flags);
  return done;
}

static bool applies(const struct sandbox *sandbox, const struct variable_rule *variable,
                    const char *seal) {
  const char *needed = variable->when[0] ? variable->when : variable->path;
  char folder[PATH_MAX], path[PATH_MAX];
  if (variable->seal[0] && strcmp(variable->seal, seal) != 0) return false;
  if (!strchr(needed, '*')) return has_file(sandbox->root, needed);
  return join_path(folder, sandbox->root, needed) && to_parent(folder) &&
         find_file(folder, base_name(needed), path);
}

static const char *value_in(const char *root, const struct variable_rule *variable, char *path) {
  return variable->path[0] && join_path(path, root, variable->path) ? path : root;
}

/* Under another sandbox's launcher, that sandbox's values would stay where this one sets none. */
static void unset_outer_values(const struct sandbox *sandbox) {
  const char *outer = setting("GPU_SANDBOX_DIR");
  char path[PATH_MAX];
  if (!outer || strcmp(outer, sandbox->root) == 0) return;
  FOR_EACH_RULE (at, &sandbox->policy, "variable") {
    const char *now = getenv(at->variable.name);
    if (now && strcmp(now, value_in(outer, &at->variable, path)) == 0) unsetenv(at->variable.name);
  }
}

bool set_environment(struct sandbox *sandbox, const char *seal) {
  char path[PATH_MAX];
  unset_outer_values(sandbox);
  FOR_EACH_RULE (at, &sandbox->policy, "variable") {
    const struct variable_rule *variable = &at->variable;
    if (!applies(sandbox, variable, seal)) continue;
    const char *value = value_in(sandbox->root, variable, path);
    bool done = variable->flag[0] ? add_flag(sandbox, variable, value)
                                  : set_variable(sandbox, variable->name, value);
    if (!done) return false;
  }
  return true;
}
