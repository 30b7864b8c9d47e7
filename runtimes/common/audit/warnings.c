/* Tells the user of a library that was loaded although the seal did not choose it. */
#include "audit.h"

static void warn_if_hook_was_skipped(const struct policy *policy, const char *path) {
  static bool has_shim;
  has_shim |= same_stem(path, policy->runtime->shim);
  if (has_shim || !is_listed(policy, "hooked", path) || !has_plugin(policy)) return;
  warn_once("%s was loaded without the sandbox's start-up hook, so it may not find the sandbox's "
            "plugin. Python skips the hook under -I, -E or -S, and behind another sitecustomize. "
            "Call gpu_sandbox.activate before the import",
            path);
}

void warn_if_unsealed(const struct policy *policy, const char *path, bool seals_process) {
  static bool warned; /* Once a process: a framework with its own CUDA loads twenty libraries. */
  warn_if_hook_was_skipped(policy, path);
  if (is_allowed(path) || is_bundled(policy, path)) return;
  if (is_private_copy(policy, path)) {
    warn_once(
        "%s is a package's private copy of a GPU library, so it does not come from the sandbox. "
        "Set GPU_SANDBOX_ALLOW=%s to accept this",
        path, base_name(path));
  } else if (is_listed(policy, "plugin", path) && has_plugin(policy)) {
    warn_once(
        "%s was loaded in place of the sandbox's plugin. Run with `--seal process` to use the "
        "sandbox's",
        path);
  } else if (!warned && is_foreign(policy, path) && !belongs_to_profiler(policy, path)) {
    warned = true;
    warn_once("%s was loaded from outside the sandbox's %s. %s", path, policy->folder,
              seals_process
                  ? "The seal does not see dlmopen with a path: pass the name alone"
                  : "The plugin seal covers only the PJRT plugin. Run with `--seal process` "
                    "to take every GPU library from the sandbox");
  }
}
