/* Says why a library is not in the sandbox, and how to get it. */
#include "core.h"

/* Whether `trim` cut the file `path`, or a version of it that would serve. */
bool is_trimmed(const struct policy *policy, const char *path) {
  FOR_EACH_RULE (at, policy, "trimmed") {
    if (same_stem(at->value, path) && versions_agree(at->value, path)) return true;
  }
  return false;
}

/* Vendors' libraries try several versions of a name, and parts that are not always published. */
static bool is_probe(const struct policy *policy, const struct request *request,
                     const struct found *found) {
  if (request->linked || !family_of(policy, request->caller)) return false;
  bool from_vendor = !same_stem(request->caller, policy->runtime->plugin);
  const struct load_rule *load = load_of(policy, request->caller, request->name);
  if (!from_vendor && is_matched(policy, "probe", request->name)) return true;
  if (found->other_version[0]) return from_vendor;
  if (load && !load->optional[0]) return false;
  return found->has_component || (load && from_vendor);
}

bool explain_absence(const struct policy *policy, const struct request *request,
                     const struct found *found, char reason[REASON_SIZE]) {
  const struct family_rule *family = family_of(policy, request->name);
  char asked[3 * NAME_MAX], stem[NAME_MAX + 1];
  snprintf(asked, sizeof asked, "%s %s %s", base_name(request->caller),
           request->linked ? "needs" : "asked for", base_name(request->name));
  stem_of(stem, request->name);
  if (is_trimmed(policy, request->name)) {
    snprintf(reason, REASON_SIZE, "%s, which was trimmed from %s. " TRACE_AGAIN, asked,
             policy->folder);
    return true;
  }
  if (found->other_version[0]) {
    snprintf(reason, REASON_SIZE,
             "%s, but %s has %s. Build the sandbox from versions that belong together (component "
             "%s), or set GPU_SANDBOX_ALLOW=%s to use the host's",
             asked, policy->folder, found->other_version, family->component, stem);
  } else {
    snprintf(reason, REASON_SIZE,
             "%s, which is not in %s. Build the sandbox with %sthe component %s (for %s), or set "
             "GPU_SANDBOX_ALLOW=%s to use the host's",
             asked, policy->folder, found->has_component ? "all of " : "", family->component,
             family->features, stem);
  }
  bool by_name = !request->linked && !strchr(request->name, '/');
  if (by_name && is_matched(policy, "prober", request->caller)) {
    return !found->other_version[0] && is_new(family->component);
  }
  return !is_probe(policy, request, found);
}

/* glibc offers no way to set dlerror(), but it quotes a path that it could not open. */
char *path_quoting_refusal(const struct policy *policy, const char *name, const char *reason) {
  char *path;
  int length = asprintf(&path, "%s/%.*s" REFUSAL_MARK "%s)", policy->folder, NAME_MAX,
                        base_name(name), reason);
  return length < 0 ? NULL : path;
}
