/* What the shim, the audit library, the loader and the launcher share. */
#ifndef GPU_SANDBOX_CORE_H
#define GPU_SANDBOX_CORE_H

#include "../old_glibc.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stddef.h>

#include "log.h"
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
#define LOADER_FILE "libgpu_sandbox.so.0"

/* policy.c: the rules of lib/gpu_sandbox.policy, which spec/policy.py writes. */
#define POLICY_FILE "gpu_sandbox.policy"
struct runtime_rule {
  const char *name, *plugin, *shim; /* The last two are paths in the sandbox. */
  const char *entry;                /* The shim's stand-in for dlopen. */
};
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
/* See environment.bzl. */
struct variable_rule {
  const char *name, *path, *when, *flag, *seal;
};
struct rule {
  const char *keyword;
  union {
    const char *fields[5]; /* Those that a line lacks are empty. */
    /* The one field of these keywords:
     *   seal              the default seal
     *   driver            a pattern for the driver's libraries
     *   plugin            a file name that the plugin has outside a sandbox
     *   profiler, hooked  a file name; see policy.bzl
     *   probe, prober     a pattern; see policy.bzl
     *   tool              the path of a program that the plugin runs
     *   trimmed           the path of a file that `trim` cut */
    const char *value;
    struct runtime_rule runtime;
    struct family_rule family;
    struct load_rule load;
    struct variable_rule variable;
  };
};
struct policy {
  char *text;
  struct rule *rules; /* Ends with a null keyword. */
  const struct runtime_rule *runtime;
  char folder[2 * PATH_MAX + 2]; /* The sandbox's lib. $ORIGIN can be two paths long. */
};
#define FOR_EACH_RULE(at, policy, wanted)                                \
  for (const struct rule *at = (policy)->rules; at && at->keyword; at++) \
    if (strcmp(at->keyword, wanted) == 0)

/* These two give null on success, else what is wrong. They change `policy` only on success. */
INTERNAL const char *parse_policy(struct policy *policy, const char *text);
INTERNAL const char *read_policy(struct policy *policy);
INTERNAL bool has_policy_file(const char *folder);
INTERNAL const char *default_seal(const struct policy *policy);
INTERNAL void free_policy(struct policy *policy);
/* For sandboxes with no policy file: each runtime's, then null. Only in the shim and the loader. */
extern const char *const gsb_shipped_policies[];

/* names.c: what a library's name says. Each function ignores a leading folder. */
INTERNAL void stem_of(char stem[NAME_MAX + 1], const char *name);
INTERNAL bool same_stem(const char *one, const char *other);
INTERNAL bool versions_agree(const char *one, const char *other);
INTERNAL const struct family_rule *family_of(const struct policy *policy, const char *name);
INTERNAL const struct load_rule *load_of(const struct policy *policy, const char *caller,
                                         const char *name);
INTERNAL bool is_private_copy(const struct policy *policy, const char *name);
INTERNAL bool is_listed(const struct policy *policy, const char *keyword, const char *name);
INTERNAL bool is_matched(const struct policy *policy, const char *keyword, const char *name);
INTERNAL bool is_allowed(const char *name);

/* folder.c: the libraries in the sandbox. */
struct found {
  char file[NAME_MAX + 1];          /* The best file for the name, or empty. */
  char other_version[NAME_MAX + 1]; /* A file that differs only in version, or empty. */
  bool has_component;               /* Some library of the name's component is there. */
};
INTERNAL bool is_bundled(const struct policy *policy, const char *path);
INTERNAL bool is_foreign(const struct policy *policy, const char *path);
INTERNAL bool same_contents(const char *one, const char *other);
INTERNAL void search_folder(const struct policy *policy, const char *name, struct found *found);

/* refusal.c: why a family member is not there. */
#define REFUSAL_MARK " (gpu-sandbox: "
#define TRACE_AGAIN \
  "Run this workload in the whole sandbox with `gpu-sandbox run --trace FILE`, and trim again"
enum { REASON_SIZE = 3 * PATH_MAX };
struct request {
  const char *name;
  const char *caller; /* The path of the object that asked. */
  bool linked;        /* By DT_NEEDED, not by dlopen. */
};
INTERNAL bool is_trimmed(const struct policy *policy, const char *path);
/* Returns whether the user must be told, as opposed to a vendor's probe for an optional part. */
INTERNAL bool explain_absence(const struct policy *policy, const struct request *request,
                              const struct found *found, char reason[REASON_SIZE]);
INTERNAL char *path_quoting_refusal(const struct policy *policy, const char *name,
                                    const char *reason);

/* elf_file.c: facts about a file that is not loaded yet. */
struct elf_facts {
  char *soname; /* Or null. */
  char **needed;
  size_t needed_count;
  size_t tls_size;
  bool has_static_tls; /* DF_STATIC_TLS */
  bool is_static;      /* An ELF file for this machine that names neither a loader nor a library. */
};
/* Null on success, else why it cannot be loaded as a library. Either way, free `facts` afterwards.
 */
INTERNAL const char *read_elf(const char *path, struct elf_facts *facts);
INTERNAL void free_elf(struct elf_facts *facts);

/* report.c */
struct sandbox {
  char root[PATH_MAX];
  struct policy policy;
  char *error; /* Where a failure's message goes. May be null. */
  size_t error_size;
};
/* Writes the error and returns false. */
INTERNAL bool fail(struct sandbox *sandbox, const char *format, ...) PRINTF_LIKE(2);
INTERNAL bool is_new(const char *text);
INTERNAL void warn_once(const char *format, ...) PRINTF_LIKE(1);

/* sandbox.c: whether the sandbox at `root` can be used. */
INTERNAL bool read_sandbox(struct sandbox *sandbox);
INTERNAL bool check_tools(struct sandbox *sandbox);

/* environment.c */
INTERNAL bool set_variable(struct sandbox *sandbox, const char *name, const char *value);
INTERNAL bool set_environment(struct sandbox *sandbox, const char *seal);

/* xla_flags.c */
INTERNAL char *with_xla_flag(const char *before, const char *flag, const char *value);

/* static_tls.c: the room that glibc keeps for libraries' thread-local variables under LD_AUDIT. */
INTERNAL bool glibc_is_at_least(const char *version);
INTERNAL size_t reserved_tls(void);
INTERNAL bool reserve_tls(size_t needed);

static inline const char *path_of_handle(void *handle) {
  return ((struct link_map *)handle)->l_name;
}

/* A variable's value, or null where it is unset or empty. */
static inline const char *setting(const char *name) {
  const char *value = secure_getenv(name);
  return value && value[0] ? value : NULL;
}

#endif
