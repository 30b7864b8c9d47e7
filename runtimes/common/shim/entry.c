/* The stand-in for dlopen: carries out a plan and reports what came of it. */
#include "shim.h"

#include <stdlib.h>

/* The shim is linked with -z initfirst, so this runs before any vendor's constructor. */
__attribute__((constructor(101))) static void start(void) {
  shim_locate();
  shim_rebind_preloaded();
}

static const char *path_at(const void *address) {
  Dl_info info;
  return dladdr(address, &info) && info.dli_fname && info.dli_fname[0] ? info.dli_fname : "a caller";
}

static const char *path_of(void *handle) {
  const char *path = ((struct link_map *)handle)->l_name;
  return path[0] ? path : "the program";
}

static void refuse_unloadable(struct shim_plan *plan, const char *path) {
  const char *error = dlerror();
  const struct shim_load *load = shim_load_of(plan->caller, plan->name);
  bool optional = load && load->optional && !shim_same_stem(plan->caller, shim_plugin);
  const char *silent = plan->load ? "a dependency cycle needs memfd_create" : "it is not loaded yet";
  shim_refuse(plan, !optional, "%s cannot be loaded: %s", path, error ? error : silent);
}

/* Opens one library of the plan. RTLD_NOW, since a lazy call in another thread could finish after
 * the rebinding and undo it. Every request rebinds, as the first to load it may not have yet. */
static bool open_library(struct shim_plan *plan, struct shim_library *library, int flags) {
  library->handle = dlopen(library->path, (flags & ~RTLD_LAZY) | RTLD_NOW);
  if (!library->handle) {
    refuse_unloadable(plan, library->path);
    return false;
  }
  if (shim_rebind(library->handle)) return true;
  shim_refuse(plan, true, "%s cannot be sealed: mprotect failed", library->path);
  return false;
}

static void *open_bundled(struct shim_plan *plan, int flags) {
  struct shim_group group = {.fd = -1};
  bool going = !plan->cyclic || shim_open_group(plan, &group);
  if (!going) refuse_unloadable(plan, plan->last->path);
  for (struct shim_library *at = plan->first; going && at; at = at->next) {
    going = open_library(plan, at, at->next ? RTLD_LOCAL : flags);
    if (going && at->next) log_line("%.*s needs %s", NAME_MAX, base_name(plan->name), at->path);
  }
  /* The last library now holds the others, so that the caller's dlclose can unload them all. */
  for (struct shim_library *at = plan->first; at; at = at->next) {
    if (at->handle && (at->next || !going)) dlclose(at->handle);
  }
  shim_close_group(&group);
  return going ? plan->last->handle : NULL;
}

static void report(const char *caller, const char *name, void *handle, const char *source) {
  log_line("%s asked for %s: %s (%s)", caller, name ? name : "the program",
           handle ? path_of(handle) : "nothing", source);
}

/* glibc searches the rpath of whoever called dlopen. Reporting afterwards rules out a tail call,
 * so that is the shim at every optimisation level. */
static void *open_on_host(const Lmid_t *space, const char *name, int flags, const char *caller) {
  void *handle = space ? dlmopen(*space, name, flags) : dlopen(name, flags);
  report(caller, name, handle, "host");
  return handle;
}

/* `space` is dlmopen's. Bundled libraries ignore it: a process has one copy of each. */
static void *open_in(const Lmid_t *space, const char *name, int flags, const void *address) {
  const char *caller = path_at(address);
  if (!name) return open_on_host(space, name, flags, caller);
  struct shim_plan *plan = calloc(1, sizeof *plan);
  if (!plan) {
    shim_set_dlerror(name, "there is no memory left");
    return NULL;
  }
  plan->name = name;
  plan->caller = caller;
  plan->load = !(flags & RTLD_NOLOAD);

  void *handle = NULL;
  switch (shim_make_plan(plan)) {
    case SHIM_HOST:
      handle = open_on_host(space, name, flags, caller);
      break;
    case SHIM_PROCESS:
      handle = dlopen(plan->loaded, flags);
      report(caller, name, handle, "already in the process");
      break;
    case SHIM_BUNDLED:
      if ((handle = open_bundled(plan, flags))) report(caller, name, handle, "sandbox");
      break;
    case SHIM_REFUSED:
      break;
  }
  if (plan->reason[0]) {
    log_line("%s asked for %.*s: refused (%s)", caller, PATH_MAX, name, plan->reason);
    if (plan->matters) shim_warn_once("%s", plan->reason);
    shim_set_dlerror(name, plan->reason);
  }
  shim_free_plan(plan);
  return handle;
}

void *shim_open(const char *name, int flags, const void *caller) {
  return open_in(NULL, name, flags, caller);
}

void *shim_dlopen(const char *name, int flags) {
  return open_in(NULL, name, flags, __builtin_return_address(0));
}

void *shim_dlmopen(Lmid_t space, const char *name, int flags) {
  return open_in(&space, name, flags, __builtin_return_address(0));
}

int shim_adopt(void *handle) { return handle && shim_rebind(handle) ? 0 : -1; }
