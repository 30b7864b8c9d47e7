/* Checks that the loader and the launcher make before they rely on a sandbox. */
#include "core.h"

/* The dynamic loader replaces these words in every path that it is given, and has no escape. */
static const char *loader_word_in(const char *path) {
  static const char *const WORDS[] = {"$LIB",   "$ORIGIN",   "$PLATFORM",
                                      "${LIB}", "${ORIGIN}", "${PLATFORM}"};
  for (const char *at = path; (at = strchr(at, '$')); at++) {
    for (size_t i = 0; i < sizeof WORDS / sizeof *WORDS; i++) {
      size_t length = strlen(WORDS[i]);
      if (strncmp(at, WORDS[i], length) != 0) continue;
      if (at[1] == '{' || fnmatch("[A-Za-z0-9_]*", at + length, 0) != 0) return WORDS[i];
    }
  }
  return NULL;
}

/* Reads the policy of the sandbox at `root`. One with no such file keeps the policy that it has. */
bool read_sandbox(struct sandbox *sandbox) {
  struct policy *policy = &sandbox->policy;
  const char *word = loader_word_in(sandbox->root);
  if (word) {
    return fail(sandbox,
                "%s: cannot be loaded, since the dynamic loader replaces %s in a path. "
                "Move the sandbox to a path without it.",
                sandbox->root, word);
  }
  snprintf(policy->folder, sizeof policy->folder, "%s/lib", sandbox->root);
  const char *problem =
      policy->rules && !has_policy_file(policy->folder) ? NULL : read_policy(policy);
  return !problem || fail(sandbox,
                          "%s/" POLICY_FILE ": cannot be read: %s. Check the sandbox with "
                          "`gpu-sandbox verify`.",
                          policy->folder, problem);
}

/* XLA passes over a tool that it cannot run, and takes the host's. */
bool check_tools(struct sandbox *sandbox) {
  char path[PATH_MAX];
  FOR_EACH_RULE (at, &sandbox->policy, "tool") {
    if (join_path(path, sandbox->root, at->value) && exists(path) && access(path, X_OK) != 0) {
      return fail(
          sandbox,
          "%s: is not executable, so the host's %s would run instead. Run "
          "`chmod +x` on the sandbox's programs, and keep it off file systems mounted noexec.",
          path, base_name(path));
    }
  }
  return true;
}
