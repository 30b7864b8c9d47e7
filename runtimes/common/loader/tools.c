/* Keeps the plugin to the sandbox's ptxas and nvlink. XLA looks in its data folder, which a
 * client's own compile options override, and then on PATH. */
#include "loader.h"

static bool put_first_on_path(struct sandbox *sandbox, char *tool) {
  const char *before = setting("PATH");
  char found[PATH_MAX], *after;
  if (find_program(base_name(tool), found) && same_file(found, tool)) return true;
  if (strchr(tool, ':') || !to_parent(tool)) return true; /* PATH cannot name it. */
  if (asprintf(&after, "%s:%s", tool, before ? before : "/bin:/usr/bin") < 0) {
    return fail(sandbox, "PATH: cannot be set: %s.", strerror(errno));
  }
  bool done = set_variable(sandbox, "PATH", after);
  free(after);
  return done;
}

bool prepare_tools(struct sandbox *sandbox) {
  char path[PATH_MAX];
  if (!check_tools(sandbox)) return false;
  FOR_EACH_RULE (at, &sandbox->policy, "tool") {
    if (join_path(path, sandbox->root, at->value) && exists(path)) {
      if (!put_first_on_path(sandbox, path)) return false;
    } else if (find_program(base_name(at->value), path)) {
      bool trimmed = is_trimmed(&sandbox->policy, at->value);
      warn_once("%s has no %s%s, so XLA may run the host's %s. %s", sandbox->root, at->value,
                trimmed ? ", which was trimmed" : "", path,
                trimmed ? TRACE_AGAIN : "Take its folder off PATH, or add the tool to the sandbox");
    }
  }
  return true;
}
