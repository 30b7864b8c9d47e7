/* The process seal: decides which file answers each request for a library. */
#include "audit.h"

bool has_plugin(const struct policy *policy) {
  return has_file(policy->folder, base_name(policy->runtime->plugin));
}

bool belongs_to_profiler(const struct policy *policy, const char *path) {
  char folder[PATH_MAX];
  if (!strchr(path, '/') || !realpath(path, folder) || !to_parent(folder)) return false;
  FOR_EACH_RULE (at, policy, "profiler") {
    if (has_file(folder, at->value)) return true;
  }
  return false;
}

static bool links_to(const char *caller, const char *name) {
  struct elf_facts facts = {0};
  bool readable = !read_elf(caller, &facts), linked = false;
  for (size_t i = 0; readable && i < facts.needed_count; i++)
    linked |= strcmp(facts.needed[i], name) == 0;
  free_elf(&facts);
  return linked;
}

static const char *refuse(const struct policy *policy, const char *name, const char *caller,
                          const char *reason, bool warn) {
  static char *path;
  log_line("%s asked for %s: refused (%s)", caller, name, reason);
  if (warn) warn_once("%s", reason);
  free(path);
  return path = path_quoting_refusal(policy, name, reason);
}

/* The sandbox's file for `wanted`. Where it has none: a refusal if `required`, else `name`. */
static const char *from_sandbox(const struct policy *policy, const char *name, const char *wanted,
                                const char *caller, bool required) {
  static char path[PATH_MAX], reason[REASON_SIZE];
  struct found found;
  search_folder(policy, wanted, &found);
  if (!found.file[0]) {
    if (!required) return name;
    struct request request = {wanted, caller, links_to(caller, name)};
    bool warn = explain_absence(policy, &request, &found, reason);
    return refuse(policy, name, caller, reason, warn);
  }
  struct elf_facts facts = {0};
  join_path(path, policy->folder, found.file);
  const char *problem = read_elf(path, &facts);
  free_elf(&facts);
  if (problem) {
    snprintf(reason, sizeof reason,
             "%s cannot be loaded: %s. Check the sandbox with `gpu-sandbox "
             "verify`",
             path, problem);
    return refuse(policy, name, caller, reason, true);
  }
  log_line("%s asked for %s: %s (sandbox)", caller, name, path);
  return path;
}

/* A family member under another file name would answer every later request for its soname. */
static bool is_renamed_member(const struct policy *policy, const char *path,
                              char soname[NAME_MAX + 1]) {
  struct elf_facts facts = {0};
  bool named =
      !read_elf(path, &facts) && facts.soname && copy_text(soname, NAME_MAX + 1, facts.soname);
  free_elf(&facts);
  const struct family_rule *family = named ? family_of(policy, soname) : NULL;
  return family && !family->shared[0] && !same_stem(soname, path) && !is_allowed(soname) &&
         !is_private_copy(policy, path) && !is_bundled(policy, path);
}

const char *redirect(const struct policy *policy, const char *name, const char *caller) {
  const struct family_rule *family = family_of(policy, name);
  bool is_path = strchr(name, '/') != NULL;
  char soname[NAME_MAX + 1];
  if (!name[0] || strstr(name, REFUSAL_MARK) || is_matched(policy, "driver", name)) return name;
  if (is_listed(policy, "plugin", name) && has_plugin(policy) && !is_allowed(name)) {
    return from_sandbox(policy, name, policy->runtime->plugin, caller, true);
  }
  if (family && !family->shared[0]) {
    if (belongs_to_profiler(policy, is_path ? name : caller)) return name;
    bool allowed = is_allowed(name);
    return allowed && is_path ? name : from_sandbox(policy, name, name, caller, !allowed);
  }
  if (is_path) {
    return is_renamed_member(policy, name, soname)
               ? from_sandbox(policy, name, soname, caller, true)
               : name;
  }
  /* The sandbox's zlib and system libraries are for its own libraries, not for the program. */
  return is_bundled(policy, caller) ? from_sandbox(policy, name, name, caller, false) : name;
}

/* `path` is a file that the dynamic loader's search has come to. Null passes over it. */
const char *check_candidate(const struct policy *policy, const char *path, const char *caller) {
  char soname[NAME_MAX + 1];
  if (!is_renamed_member(policy, path, soname)) return path;
  warn_once(
      "%s asked for %s, which is another %s than the sandbox's. Ask for it by that name, or set "
      "GPU_SANDBOX_ALLOW=%s to use it",
      base_name(caller), path, soname, soname);
  return NULL;
}
