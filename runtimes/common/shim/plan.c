/* Decides where a name and all that it needs come from, before anything is loaded. */
#include "shim.h"

enum source refuse(struct plan *plan, bool warn, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(plan->reason, sizeof plan->reason, format, arguments);
  va_end(arguments);
  plan->warn = warn && plan->load;
  return REFUSED;
}

static enum source refuse_absent(struct plan *plan, const char *name, const struct library *parent,
                                 const struct found *found) {
  struct request request = {name, parent ? parent->path : plan->caller, parent != NULL};
  plan->warn = explain_absence(plan->policy, &request, found, plan->reason) && plan->load;
  return REFUSED;
}

static enum source refuse_conflict(struct plan *plan, const char *bundled) {
  char stem[NAME_MAX + 1];
  stem_of(stem, bundled);
  return refuse(plan, true,
                "this process already holds %s, so it cannot use %s. Start the program with "
                "`gpu-sandbox run --seal process`, or set GPU_SANDBOX_ALLOW=%s to use that copy",
                plan->loaded, bundled, stem);
}

/* The plan's entry for a file of the sandbox, with its facts read. Null after a refusal. */
static struct library *library_for(struct plan *plan, const char *file, bool *first_visit) {
  struct library *library;
  for (library = plan->seen; library; library = library->next_seen) {
    if (strcmp(library->file, file) == 0) return library;
  }
  const char *problem = "there is no memory left";
  if ((library = calloc(1, sizeof *library))) {
    library->next_seen = plan->seen;
    plan->seen = library;
    copy_text(library->file, sizeof library->file, file);
    bool fits = join_path(library->path, plan->policy->folder, file);
    problem = fits ? read_elf(library->path, &library->facts) : "its path is too long";
  }
  *first_visit = true;
  if (!problem) return library;
  refuse(plan, true, "%s/%s cannot be loaded: %s. Check the sandbox with `gpu-sandbox verify`",
         plan->policy->folder, file, problem);
  return NULL;
}

static enum source visit(struct plan *plan, const char *name, const struct library *parent);

/* Puts `library` in the opening order, after all that it needs. */
static enum source order(struct plan *plan, struct library *library) {
  for (size_t i = 0; plan->load && i < library->facts.needed_count; i++) {
    if (visit(plan, library->facts.needed[i], library) == REFUSED) return REFUSED;
  }
  library->ordered = true;
  *(plan->last ? &plan->last->next : &plan->first) = library;
  plan->last = library;
  return FROM_SANDBOX;
}

/* `parent` has `name` in DT_NEEDED, or is null where `name` was passed to dlopen. */
static enum source visit(struct plan *plan, const char *name, const struct library *parent) {
  const struct policy *policy = plan->policy;
  const struct family_rule *family = family_of(policy, name);
  bool is_path = strchr(name, '/') != NULL;
  if (!family &&
      (!name[0] || is_matched(policy, "driver", name) || (is_path && !is_bundled(policy, name)))) {
    return FROM_HOST;
  }
  bool sealed = family && !is_allowed(name);

  struct found found;
  search_folder(policy, name, &found);
  if (!found.file[0]) {
    if (!sealed) return FROM_HOST;
    if (family->shared[0] && find_loaded(base_name(name), plan->loaded)) return FROM_PROCESS;
    return refuse_absent(plan, name, parent, &found);
  }

  bool first_visit = false;
  struct library *library = library_for(plan, found.file, &first_visit);
  if (!library) return REFUSED;
  const char *own = library->facts.soname, *soname = own ? own : found.file;
  if (sealed && parent && (!own || strcmp(own, name) != 0)) {
    /* Only a matching soname keeps the dynamic loader from searching the host. */
    return refuse(plan, true, "%s needs %s, but the soname of %s is %s. Bundle the right file",
                  base_name(parent->path), name, library->path, own ? own : "missing");
  }
  if (!parent && same_stem(soname, name) && !versions_agree(soname, name)) {
    copy_text(found.other_version, sizeof found.other_version, soname);
    return sealed ? refuse_absent(plan, name, parent, &found) : FROM_HOST;
  }
  if (find_loaded(soname, plan->loaded) && !same_file(plan->loaded, library->path)) {
    if (!sealed || family->shared[0]) return FROM_PROCESS;
    if (!same_contents(plan->loaded, library->path)) return refuse_conflict(plan, library->path);
    copy_text(library->path, sizeof library->path, plan->loaded);
  }
  if (first_visit) return order(plan, library);
  if (!library->ordered) plan->cyclic = true;
  return FROM_SANDBOX;
}

/* A second sandbox's plugin binds to this shim, since it was the first with that soname. */
static bool is_second_plugin(const struct policy *policy, const char *caller) {
  char folder[PATH_MAX];
  return strcmp(base_name(caller), base_name(policy->runtime->plugin)) == 0 &&
         !is_bundled(policy, caller) && copy_text(folder, sizeof folder, caller) &&
         to_parent(folder) && folder[0] == '/' &&
         has_file(folder, base_name(policy->runtime->shim));
}

enum source make_plan(struct plan *plan) {
  if (strnlen(plan->name, PATH_MAX) == PATH_MAX) {
    return refuse(plan, true, "%s asked for a name longer than %d bytes", base_name(plan->caller),
                  PATH_MAX - 1);
  }
  if (family_of(plan->policy, plan->name) && is_second_plugin(plan->policy, plan->caller)) {
    return refuse(plan, true,
                  "%s cannot use its own sandbox, since this process already uses %s. "
                  "Use one sandbox in each process",
                  plan->caller, plan->policy->folder);
  }
  return visit(plan, plan->name, NULL);
}

void free_plan(struct plan *plan) {
  while (plan->seen) {
    struct library *library = plan->seen;
    plan->seen = library->next_seen;
    free_elf(&library->facts);
    free(library);
  }
  free(plan);
}
