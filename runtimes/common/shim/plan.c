/* Decides where a name and all that it needs come from, before anything is loaded. */
#include "shim.h"

#include <stdarg.h>
#include <stdlib.h>

enum shim_source shim_refuse(struct shim_plan *plan, bool matters, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(plan->reason, sizeof plan->reason, format, arguments);
  va_end(arguments);
  plan->matters = matters && plan->load;
  return SHIM_REFUSED;
}

/* Vendors' libraries try several versions of a name, and parts that are not always published. */
static bool is_probe(const struct shim_plan *plan, const struct shim_search *found) {
  bool from_vendor = shim_family_of(plan->caller) && !shim_same_stem(plan->caller, shim_plugin);
  const struct shim_load *load = shim_load_of(plan->caller, plan->name);
  if (found->other_version[0]) return from_vendor;
  if (load && !load->optional) return false;
  return found->has_component || (load && from_vendor);
}

static enum shim_source refuse_absent(struct shim_plan *plan, const char *name,
                                      const struct shim_library *parent,
                                      const struct shim_search *found) {
  const struct shim_family *family = shim_family_of(name);
  const char *asker = base_name(parent ? parent->path : plan->caller);
  const char *verb = parent ? "needs" : "asked for";
  bool matters = parent || !is_probe(plan, found);
  char stem[NAME_MAX + 1];
  shim_stem(stem, name);
  if (found->other_version[0]) {
    return shim_refuse(plan, matters,
                       "%s %s %s, but %s has %s. Build the sandbox from versions that belong "
                       "together, or set GPU_SANDBOX_ALLOW=%s to use the host's",
                       asker, verb, base_name(name), shim_directory(), found->other_version, stem);
  }
  return shim_refuse(plan, matters,
                     "%s %s %s, which is not in %s. Build the sandbox with %sthe component %s (for "
                     "%s), or set GPU_SANDBOX_ALLOW=%s to use the host's",
                     asker, verb, base_name(name), shim_directory(),
                     found->has_component ? "all of " : "", family->component, family->features,
                     stem);
}

static enum shim_source refuse_conflict(struct shim_plan *plan, const char *bundled) {
  char stem[NAME_MAX + 1];
  shim_stem(stem, bundled);
  return shim_refuse(plan, true,
                     "this process already holds %s, so it cannot use %s. Load the sandbox before "
                     "whatever loaded that copy, or set GPU_SANDBOX_ALLOW=%s to use that copy",
                     plan->loaded, bundled, stem);
}

/* The plan's entry for a file of the sandbox, with its names read. Null after a refusal. */
static struct shim_library *library_for(struct shim_plan *plan, const char *file, bool *is_new) {
  struct shim_library *library;
  for (library = plan->seen; library; library = library->next_seen) {
    if (strcmp(base_name(library->path), file) == 0) return library;
  }
  const char *problem = "there is no memory left";
  if ((library = calloc(1, sizeof *library))) {
    library->next_seen = plan->seen;
    plan->seen = library;
    bool fits = join_path(library->path, shim_directory(), file);
    problem = fits ? shim_read_names(library->path, &library->names) : "its path is too long";
  }
  *is_new = true;
  if (!problem) return library;
  shim_refuse(plan, true, "%s/%s cannot be loaded: %s. Check the sandbox with `gpu-sandbox verify`",
              shim_directory(), file, problem);
  return NULL;
}

static enum shim_source visit(struct shim_plan *plan, const char *name,
                              const struct shim_library *parent);

/* Puts `library` in the opening order, after all that it needs. */
static enum shim_source order(struct shim_plan *plan, struct shim_library *library) {
  for (size_t i = 0; plan->load && i < library->names.needed_count; i++) {
    if (visit(plan, library->names.needed[i], library) == SHIM_REFUSED) return SHIM_REFUSED;
  }
  library->ordered = true;
  *(plan->last ? &plan->last->next : &plan->first) = library;
  plan->last = library;
  return SHIM_BUNDLED;
}

/* `parent` has `name` in DT_NEEDED, or is null where `name` was passed to dlopen. */
static enum shim_source visit(struct shim_plan *plan, const char *name,
                              const struct shim_library *parent) {
  const struct shim_family *family = shim_family_of(name);
  bool is_path = strchr(name, '/') != NULL;
  if (!family && (!name[0] || shim_is_driver(name) || (is_path && !shim_holds(name)))) {
    return SHIM_HOST;
  }
  bool sealed = family && !shim_is_allowed(name);

  struct shim_search found;
  shim_search(name, &found);
  if (!found.file[0]) {
    if (!sealed) return SHIM_HOST;
    if (family->shared && shim_find_loaded(base_name(name), plan->loaded)) return SHIM_PROCESS;
    return refuse_absent(plan, name, parent, &found);
  }

  bool is_new = false;
  struct shim_library *library = library_for(plan, found.file, &is_new);
  if (!library) return SHIM_REFUSED;
  const char *own = library->names.soname, *soname = own ? own : found.file;
  if (sealed && parent && (!own || strcmp(own, name) != 0)) {
    /* Only a matching soname keeps the dynamic loader from searching the host. */
    return shim_refuse(plan, true, "%s needs %s, but the soname of %s is %s. Bundle the right file",
                       base_name(parent->path), name, library->path, own ? own : "missing");
  }
  if (!parent && shim_same_stem(soname, name) && !shim_versions_agree(soname, name)) {
    copy_text(found.other_version, sizeof found.other_version, soname);
    return sealed ? refuse_absent(plan, name, parent, &found) : SHIM_HOST;
  }
  if (shim_find_loaded(soname, plan->loaded) && !same_file(plan->loaded, library->path)) {
    return sealed && !family->shared ? refuse_conflict(plan, library->path) : SHIM_PROCESS;
  }
  if (is_new) return order(plan, library);
  if (!library->ordered) plan->cyclic = true;
  return SHIM_BUNDLED;
}

/* A second sandbox's plugin binds to this shim, since it was the first with that soname. */
static bool is_second_plugin(const char *caller) {
  char folder[PATH_MAX], own_shim[PATH_MAX];
  return strcmp(base_name(caller), shim_plugin) == 0 && !shim_holds(caller) &&
         copy_text(folder, sizeof folder, caller) && to_parent(folder) && folder[0] == '/' &&
         join_path(own_shim, folder, shim_soname) && exists(own_shim);
}

enum shim_source shim_make_plan(struct shim_plan *plan) {
  if (strnlen(plan->name, PATH_MAX) == PATH_MAX) {
    return shim_refuse(plan, true, "%s asked for a name longer than %d bytes",
                       base_name(plan->caller), PATH_MAX - 1);
  }
  if (shim_family_of(plan->name) && is_second_plugin(plan->caller)) {
    return shim_refuse(plan, true, "%s cannot use its own sandbox, since this process already "
                       "uses %s. Use one sandbox in each process", plan->caller, shim_directory());
  }
  return visit(plan, plan->name, NULL);
}

void shim_free_plan(struct shim_plan *plan) {
  while (plan->seen) {
    struct shim_library *library = plan->seen;
    plan->seen = library->next_seen;
    shim_free_names(&library->names);
    free(library);
  }
  free(plan);
}
