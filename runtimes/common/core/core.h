/* What the shim, the audit library, the loader, the launcher and the tracer share. */
#ifndef GPU_SANDBOX_CORE_H
#define GPU_SANDBOX_CORE_H

#include "../old_glibc.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stddef.h>
#include <sys/mman.h>

#include "paths.h"

/* unit.c makes the functions static, so that each binary compiles only those that it calls. */
#ifndef INTERNAL
#define INTERNAL
#endif

#if defined(__x86_64__)
#define THIS_MACHINE EM_X86_64
#else
#define THIS_MACHINE EM_AARCH64
#endif

#define EXPORTED __attribute__((visibility("default")))
#define PRINTF_LIKE(position) __attribute__((format(printf, position, position + 1)))
#define LOADER_FILE "libgpu_sandbox.so.0"
#define AUDIT_LIBRARY "/lib/libgpu_sandbox_audit.so"
#define TRACER "/lib/libgpu_sandbox_trace.so"
#define LAUNCHER "bin/gpu-sandbox-run"

/* report.c: what went wrong, as data. Python's GpuSandboxError has the same three parts. */
struct problem {
  char subject[PATH_MAX]; /* Usually a file. Empty where the cause names it. */
  char cause[2 * PATH_MAX];
  char remedy[PATH_MAX];
};
/* Both return false. Until `advise` says otherwise, the remedy is to verify the sandbox. */
INTERNAL bool fail(struct problem *problem, const char *subject, const char *format, ...)
    PRINTF_LIKE(3);
INTERNAL bool advise(struct problem *problem, const char *format, ...) PRINTF_LIKE(2);
INTERNAL char *describe(const struct problem *problem); /* As one text, to be freed. */
INTERNAL void tell_once(const struct problem *problem);
INTERNAL void warn_once(const char *format, ...) PRINTF_LIKE(1);
INTERNAL void log_line(const char *format, ...) PRINTF_LIKE(1); /* If GPU_SANDBOX_LOG is set. */

/* policy.c: the rules of lib/gpu_sandbox.policy, and then those that are built in. spec/policy.py
 * writes both. Of two rules that fit, the first counts. */
#define POLICY_FILE "gpu_sandbox.policy"
struct runtime {
  const char *name, *plugin, *shim; /* The last two are paths in the sandbox. */
  const char *entry;                /* The shim's stand-in for dlopen. */
  const char *rules;                /* The built-in ones. */
};
extern const struct runtime gsb_runtimes[]; /* Ends with a null name. */
/* Libraries that come from the sandbox or from nowhere. Patterns match a name without ".so...". */
struct family_rule {
  const char *pattern, *component;
  const char *features; /* What stops working without the component. */
  const char *shared;   /* Not empty if a copy that the process already holds is used. */
};
/* A library that `caller` opens at run time. */
struct load_rule {
  const char *caller, *pattern, *optional;
};
/* See environment.bzl. Its keyword is `set`. */
struct variable_rule {
  const char *name, *path, *when, *flag, *seal, *unless_host_has;
};
struct rule {
  const char *keyword;
  union {
    const char *fields[6]; /* Those that a line lacks are empty. */
    /* The one field of these keywords:
     *   seal              the default seal
     *   driver            a pattern for the driver's libraries
     *   plugin            a file name that the plugin has outside a sandbox
     *   profiler, hooked  a file name; see policy.bzl
     *   probe, prober     a pattern; see policy.bzl
     *   optional          the same
     *   tool              the path of a program that the plugin runs
     *   installed         the .dist-info folder of a wheel that `sync` linked to
     *   trimmed           the path of a file that `trim` cut */
    const char *value;
    struct family_rule family;
    struct load_rule load;
    struct variable_rule variable;
  };
};
struct policy {
  char *text;
  struct rule *rules; /* Ends with a null keyword. */
  const struct runtime *runtime;
  uint64_t manifest_hash;        /* See is_replaced. */
  char folder[2 * PATH_MAX + 2]; /* The sandbox's lib. $ORIGIN can be two paths long. */
};
#define FOR_EACH_RULE(at, policy, wanted)                                \
  for (const struct rule *at = (policy)->rules; at && at->keyword; at++) \
    if (strcmp(at->keyword, wanted) == 0)

INTERNAL const struct runtime *runtime_in(const char *root); /* The one whose shim is there. */
/* Null on success, else what is wrong with the file. The built-in rules hold either way. */
INTERNAL const char *read_policy(struct policy *policy);
INTERNAL const char *default_seal(const struct policy *policy);
INTERNAL void free_policy(struct policy *policy);

/* names.c: what a library's name says. Each function ignores a leading folder. */
INTERNAL void stem_of(char stem[NAME_MAX + 1], const char *name);
INTERNAL const char *version_of(const char *name);
INTERNAL bool same_stem(const char *one, const char *other);
INTERNAL bool versions_agree(const char *one, const char *other);
INTERNAL const struct family_rule *family_of(const struct policy *policy, const char *name);
INTERNAL const struct load_rule *load_of(const struct policy *policy, const char *caller,
                                         const char *name);
INTERNAL bool is_private_copy(const struct policy *policy, const char *name);
INTERNAL bool is_listed(const struct policy *policy, const char *keyword, const char *name);
INTERNAL bool is_matched(const struct policy *policy, const char *keyword, const char *name);

/* allow.c: the user's exceptions, in GPU_SANDBOX_ALLOW. */
INTERNAL bool is_allowed(const char *name);
INTERNAL bool is_part_of_allowed(const struct policy *policy, const char *name);
/* Ends the remedy with how to allow `entry` too, and what that does. Returns false. */
INTERNAL bool advise_allowing(struct problem *problem, const char *entry, const char *effect);

/* folder.c: the libraries in the sandbox. */
struct found {
  char file[NAME_MAX + 1];          /* The best file for the name, or empty. */
  char other_version[NAME_MAX + 1]; /* A file that differs only in version, or empty. */
  bool has_component;               /* Some library of the name's component is there. */
};
INTERNAL bool is_bundled(const struct policy *policy, const char *path);
INTERNAL bool is_foreign(const struct policy *policy, const char *path);
INTERNAL bool has_plugin(const struct policy *policy);
INTERNAL bool is_replaced(struct policy *policy);
INTERNAL bool same_contents(const char *one, const char *other);
INTERNAL void search_folder(const struct policy *policy, const char *name, struct found *found);

/* decide.c: where a name leads, for every way into a sandbox. docs/sealing.md gives the rules. */
enum source { FROM_HOST, FROM_SANDBOX, FROM_PROCESS, REFUSED };
struct request {
  const char *name;
  const char *caller; /* The path of the object that asked. */
  bool from_inside;   /* It gets the sandbox's zlib and system libraries too. */
};
struct decision {
  char path[PATH_MAX]; /* For FROM_SANDBOX. */
  struct found found;
  struct problem problem; /* For REFUSED, and where `warn` is set. */
  bool warn;              /* The user must be told. A probe for an optional part is only logged. */
};
INTERNAL enum source decide(struct policy *policy, struct request request, struct decision *out);
INTERNAL bool belongs_to_profiler(const struct policy *policy, const char *path);

/* refusal.c: why a family member is not there. */
#define REFUSAL_MARK " (gpu-sandbox: "
#define TRACE_AGAIN \
  "Run this workload in the whole sandbox with `gpu-sandbox run --trace FILE`, and trim again."
#define START_SEALED "Start the program with `gpu-sandbox run --seal process`"
INTERNAL bool refuse_if_stale(const struct policy *policy, struct decision *out);
INTERNAL bool is_trimmed(const struct policy *policy, const char *path);
INTERNAL enum source refuse_absent(const struct policy *policy, struct request request,
                                   struct decision *out);
INTERNAL char *path_quoting_refusal(const struct policy *policy, const char *name,
                                    const struct problem *problem);

/* elf_file.c: facts about a file that is not loaded yet. */
struct elf_facts {
  char *soname, *rpath; /* Or null. */
  char **needed;
  size_t needed_count;
  size_t tls_size;
  bool has_static_tls; /* DF_STATIC_TLS */
  bool is_static;      /* An ELF file for this machine that names neither a loader nor a library. */
};
/* Both give null on success, else why the file cannot be loaded as a library. */
INTERNAL const char *read_elf(const char *path, struct elf_facts *facts);
INTERNAL const char *read_soname(const char *path, char soname[NAME_MAX + 1]);
INTERNAL void free_elf(struct elf_facts *facts); /* Whatever read_elf gave. */
struct segments {
  size_t count;
  Elf64_Phdr headers[48];
};
INTERNAL bool read_segments(const char *path, struct segments *segments); /* Without malloc. */

/* loaded.c: the libraries in memory. */
typedef struct dl_phdr_info object;
INTERNAL const Elf64_Phdr *segment_at(const object *loaded, uint32_t type, uintptr_t address);
INTERNAL int protection_in(const Elf64_Phdr *segment);
INTERNAL const Elf64_Dyn *dynamic_of(const object *loaded);
INTERNAL uintptr_t value_of(const object *loaded, Elf64_Sxword tag);
INTERNAL const void *table_of(const object *loaded, Elf64_Sxword tag);
INTERNAL bool find_loaded(const char *soname, char path[PATH_MAX]);

/* sandbox.c: whether the sandbox at `root` can be used. */
struct sandbox {
  char root[PATH_MAX];
  /* The folder with the launcher, the audit library and the Python hook that serve it: `root`, or
   * the Python package's own, which has no policy file. */
  char programs[PATH_MAX];
  struct policy policy;
  struct problem problem;
};
INTERNAL bool read_sandbox(struct sandbox *sandbox);
INTERNAL bool check_tools(struct sandbox *sandbox);

/* short_path.c: a path to `folder` that a list such as LD_AUDIT can hold. */
INTERNAL bool find_short_path(struct problem *problem, const char *folder, char path[PATH_MAX]);

/* environment.c: points a runtime at the sandbox's tools and data. */
INTERNAL bool set_variable(struct sandbox *sandbox, const char *name, const char *value);
INTERNAL bool set_list(struct sandbox *sandbox, const char *name, const char *ending,
                       const char *root, bool first);
INTERNAL bool set_environment(struct sandbox *sandbox, const char *seal);

/* sealing.c: also sets the variables that seal the programs that start from now on. */
INTERNAL bool seal_environment(struct sandbox *sandbox, const char *seal);
INTERNAL bool add_audit_library(struct sandbox *sandbox, const char *library);
INTERNAL void name_of_served_variable(const struct runtime *runtime, char name[NAME_MAX]);

/* trace_table.c: a file that the launcher writes for `--trace`, and the job's processes map. */
#define TRACE_VARIABLE "GPU_SANDBOX_TRACING" /* Its path. */
struct traced_file {
  uint64_t device, inode;
  bool is_watched; /* It is a GPU library, whose calls are to be seen. The launcher sets this. */
  bool is_seen;    /* It was loaded or looked for. */
  bool is_used;    /* It was read, started or called. */
};
struct trace_table {
  size_t count;
  bool is_incomplete;
  struct traced_file files[]; /* Sorted. */
};
INTERNAL int compare_traced_files(const void *one, const void *other);
INTERNAL struct trace_table *map_trace_table(const char *path); /* Or null, with errno set. */
/* `folder` and `path` are as for openat. Null if that is none of the sandbox's files. */
INTERNAL struct traced_file *find_traced_file(struct trace_table *table, int folder,
                                              const char *path);
INTERNAL void mark_used(struct trace_table *table, const char *path);
INTERNAL void mark_started(struct trace_table *table, const char *program);

/* xla_flags.c */
INTERNAL char *with_xla_flag(const char *before, const char *flag, const char *value);

/* driver.c: NVIDIA's user-space driver. */
#define CUDA_DRIVER "libcuda.so.1"
struct driver {
  void *handle;
  bool is_usual;  /* The dynamic loader finds it unaided. */
  bool is_absent; /* Nothing on this host has a driver's name, and the user has named none. */
};
/* True with no handle where GPU_SANDBOX_DRIVER is `none`, or the runtime has no such library. */
INTERNAL bool choose_driver(struct sandbox *sandbox, struct driver *driver);
INTERNAL bool publish_driver(struct sandbox *sandbox, const struct driver *driver);

/* static_tls.c: the room that glibc keeps for libraries' thread-local variables under LD_AUDIT. */
INTERNAL bool glibc_is_at_least(const char *version);
INTERNAL size_t reserved_tls(void);
INTERNAL bool reserve_tls(size_t needed);

static inline const char *path_of_handle(void *handle) {
  return ((struct link_map *)handle)->l_name;
}

static inline bool is_cuda_driver(const char *name) {
  return strcmp(name, CUDA_DRIVER) == 0 || strcmp(name, "libcuda.so") == 0;
}

static inline bool seals_process(const char *seal) { return strcmp(seal, "process") == 0; }

/* A variable's value, or null where it is unset or empty. */
static inline const char *setting(const char *name) {
  const char *value = secure_getenv(name);
  return value && value[0] ? value : NULL;
}

#endif
