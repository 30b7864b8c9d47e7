/* Says why a library is not in the sandbox, and how to get it. */
#include "core.h"

/* Whether `trim` cut the file `path`, or a version of it that would serve. */
bool is_trimmed(const struct policy *policy, const char *path) {
  FOR_EACH_RULE (at, policy, "trimmed") {
    /* libx.so beside libx.so.13 is only for linking, and would not have served as libx.so.12. */
    if (!version_of(at->value)[0] && version_of(path)[0]) continue;
    if (same_stem(at->value, path) && versions_agree(at->value, path)) return true;
  }
  return false;
}

static bool is_synced(const struct policy *policy) {
  FOR_EACH_RULE (at, policy, "installed") return true;
  return false;
}

/* Whether pip or uv has removed or replaced a wheel whose files `sync` linked to. */
bool refuse_if_stale(const struct policy *policy, struct decision *out) {
  char root[PATH_MAX];
  FOR_EACH_RULE (at, policy, "installed") {
    if (!folder_of(root, policy->folder) || has_file(root, at->value) || !to_parent(root)) continue;
    const char *wheel = base_name(at->value);
    fail(&out->problem, root, "was sealed with %.*s, which is no longer installed",
         (int)(strlen(wheel) - strlen(".dist-info") * ends_with(wheel, ".dist-info")), wheel);
    advise(&out->problem, "Run `gpu-sandbox sync %s`.", root);
    return out->warn = true;
  }
  return false;
}

static bool is_linked(struct request request) {
  struct elf_facts facts = {0};
  bool readable = !read_elf(request.caller, &facts), linked = false;
  for (size_t i = 0; readable && i < facts.needed_count; i++) {
    linked |= strcmp(facts.needed[i], request.name) == 0;
  }
  free_elf(&facts);
  return linked;
}

static bool file_mentions(const char *path, const char *text) {
  int fd = open(path, O_RDONLY | O_CLOEXEC);
  size_t size = fd < 0 ? 0 : (size_t)lseek(fd, 0, SEEK_END);
  void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
  if (fd >= 0) close(fd);
  if (bytes == MAP_FAILED) return false;
  bool found = memmem(bytes, size, text, strlen(text)) != NULL;
  munmap(bytes, size);
  return found;
}

/* Libraries try several versions of a name, and parts that are not always published. */
static bool is_probe(const struct policy *policy, struct request request,
                     const struct found *found) {
  bool by_name = !strchr(request.name, '/');
  if (by_name && is_matched(policy, "prober", request.caller)) return true;
  if (!family_of(policy, request.caller)) {
    /* A caller that also has the name of the sandbox's version tries that too. */
    return by_name && found->other_version[0] &&
           file_mentions(request.caller, found->other_version);
  }
  bool from_vendor = !same_stem(request.caller, policy->runtime->plugin);
  const struct load_rule *load = load_of(policy, request.caller, request.name);
  if (!from_vendor && is_matched(policy, "probe", request.name)) return true;
  if (found->other_version[0]) return from_vendor;
  if (load && !load->optional[0]) return false;
  return found->has_component || (load && from_vendor);
}

enum source refuse_absent(const struct policy *policy, struct request request,
                          struct decision *out) {
  const struct family_rule *family = family_of(policy, request.name);
  const struct load_rule *load = load_of(policy, request.caller, request.name);
  const struct found *found = &out->found;
  struct problem *problem = &out->problem;
  bool linked = is_linked(request), trimmed = is_trimmed(policy, request.name);
  char asked[3 * NAME_MAX];
  snprintf(asked, sizeof asked, "%s %s %s", base_name(request.caller),
           linked ? "needs" : "asked for", base_name(request.name));
  bool harmless =
      linked ? is_matched(policy, "optional", request.caller) : is_probe(policy, request, found);
  out->warn = trimmed || !harmless;
  if (trimmed) {
    fail(problem, "", "%s, which was trimmed from %s", asked, policy->folder);
    advise(problem, TRACE_AGAIN);
    return REFUSED;
  }
  if (found->other_version[0]) {
    fail(problem, "", "%s, but %s has %s", asked, policy->folder, found->other_version);
    advise(problem, "Build the sandbox from versions that belong together (component %s)",
           family->component);
  } else if (!found->has_component) {
    fail(problem, "", "%s, which is not in %s", asked, policy->folder);
    advise(problem, "Build the sandbox with the component %s (for %s)", family->component,
           family->features);
  } else {
    fail(problem, "", "%s, which is not among the files of %s in %s", asked, family->component,
         policy->folder);
    if (load && !load->optional[0]) return REFUSED; /* The sandbox has lost a file. */
    problem->remedy[0] = '\0';
  }
  if (is_synced(policy)) advise(problem, "Install its wheel and run `gpu-sandbox sync` again");
  advise_allowing(problem, base_name(request.name), " to use the host's.");
  return REFUSED;
}

/* glibc offers no way to set dlerror(), but it quotes a path that it could not open. */
char *path_quoting_refusal(const struct policy *policy, const char *name,
                           const struct problem *problem) {
  char *reason = describe(problem), *path;
  int length =
      asprintf(&path, "%s/%.*s" REFUSAL_MARK "%.*s)", policy->folder, NAME_MAX, base_name(name),
               reason ? (int)strlen(reason) - 1 : 0, reason ? reason : "");
  free(reason);
  return length < 0 ? NULL : path;
}
