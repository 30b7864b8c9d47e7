/* The shim's parts, as they see each other. docs/sealing.md gives the rules they carry out. */
#ifndef GPU_SANDBOX_SHIM_H
#define GPU_SANDBOX_SHIM_H

#include "../old_glibc.h"

#include <dlfcn.h>
#include <link.h>

#include "../log.h"
#include "../paths.h"
#include "shim_config.h"

#if defined(__x86_64__)
#define SHIM_MACHINE EM_X86_64
#else
#define SHIM_MACHINE EM_AARCH64
#endif

/* names.c: what a library's name says. Each function ignores a leading folder. */
const struct shim_family *shim_family_of(const char *name);
const struct shim_load *shim_load_of(const char *caller, const char *name);
bool shim_is_driver(const char *name);
bool shim_is_allowed(const char *name);
bool shim_same_stem(const char *one, const char *other);
bool shim_versions_agree(const char *one, const char *other);
void shim_stem(char stem[NAME_MAX + 1], const char *name);

/* directory.c: the sandbox's lib folder. */
struct shim_search {
  char file[NAME_MAX + 1];          /* The best file for the name, or empty. */
  char other_version[NAME_MAX + 1]; /* A file that differs only in version, or empty. */
  bool has_component;               /* Some library of the name's component is there. */
};
void shim_locate(void);
const char *shim_directory(void);
bool shim_holds(const char *path);
void shim_search(const char *name, struct shim_search *found);

/* elf_file.c: the names in a library that is not loaded yet. */
struct shim_names {
  char *soname; /* Or null. */
  char **needed;
  size_t needed_count;
};
/* Null on success, else what is wrong with the file. Either way, free `names` afterwards. */
const char *shim_read_names(const char *path, struct shim_names *names);
void shim_free_names(struct shim_names *names);

/* loaded.c: the libraries in memory. */
bool shim_find_loaded(const char *soname, char path[PATH_MAX]);
bool shim_rebind(void *handle);
void shim_rebind_preloaded(void);

/* plan.c: where a name leads, and the order to open its bundled dependencies in. */
struct shim_library {
  struct shim_library *next_seen; /* Every library met, for finding cycles and for freeing. */
  struct shim_library *next;      /* The opening order. */
  bool ordered;
  void *handle;
  struct shim_names names;
  char path[PATH_MAX];
};
enum shim_source { SHIM_BUNDLED, SHIM_PROCESS, SHIM_HOST, SHIM_REFUSED };
struct shim_plan {
  const char *name;
  const char *caller; /* The path of the object that asked. */
  bool load;          /* False for RTLD_NOLOAD. */
  struct shim_library *seen, *first, *last;
  bool cyclic;
  char loaded[PATH_MAX];     /* For SHIM_PROCESS: the copy to use. */
  char reason[3 * PATH_MAX]; /* For SHIM_REFUSED. */
  bool matters;              /* Whether the refusal is more than a probe's. */
};
enum shim_source shim_make_plan(struct shim_plan *plan);
enum shim_source shim_refuse(struct shim_plan *plan, bool matters, const char *format, ...)
    PRINTF_LIKE(3);
void shim_free_plan(struct shim_plan *plan);

/* group.c: maps all libraries of a plan in one step. */
struct shim_group {
  void *handle;
  int fd;
};
bool shim_open_group(const struct shim_plan *plan, struct shim_group *group);
void shim_close_group(struct shim_group *group);

/* entry.c: what the rebound slots point at. */
void *shim_dlopen(const char *name, int flags);
void *shim_dlmopen(Lmid_t space, const char *name, int flags);

/* report.c */
void shim_warn_once(const char *format, ...) PRINTF_LIKE(1);
void shim_set_dlerror(const char *name, const char *reason);

#endif
