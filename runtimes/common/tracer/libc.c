/* Observes libc's functions that open or look for a file, start a program or look up a symbol. */
#include "tracer.h"

enum { NONE = -1 };
struct function {
  const char *name;
  observer *observe;
  int path, other; /* Positions of arguments. `other` is that of a folder, or of an environment. */
};
static const struct job *this_job;

static struct traced_file *named_file(const struct hook *hook, const uintptr_t *arguments,
                                      uintptr_t caller) {
  const struct function *function = hook->subject;
  /* Our own code looks at a file before it is used, and also if it never is. */
  if (is_in(this_job->shim, caller) || is_in(this_job->loader, caller)) return NULL;
  int folder = function->other == NONE ? AT_FDCWD : (int)arguments[function->other];
  return find_traced_file(this_job->table, folder, (const char *)arguments[function->path]);
}

static void note_open(const struct hook *hook, uintptr_t *arguments, uintptr_t caller) {
  struct traced_file *file = named_file(hook, arguments, caller);
  if (file) file->is_used = true;
}

/* A program may go by a file that it never opens, as CuPy does to find the headers' folder. */
static void note_check(const struct hook *hook, uintptr_t *arguments, uintptr_t caller) {
  struct traced_file *file = named_file(hook, arguments, caller);
  if (file) file->is_seen = true;
}

static const char *value_among(char **variables, const char *start) {
  for (char **at = variables; at && *at; at++) {
    if (strncmp(*at, start, strlen(start)) == 0) return *at + strlen(start);
  }
  return NULL;
}

/* A child that is given an environment of its own must be traced too. */
static char **with_tracer(char **variables) {
  const char *audit = value_among(variables, "LD_AUDIT=");
  bool has_tracer = audit && strstr(audit, TRACER);
  bool has_table = value_among(variables, TRACE_VARIABLE "=");
  if (has_tracer && has_table) return variables;
  size_t count = 0, text_size = strlen(audit ? audit : "") + PATH_MAX + sizeof "LD_AUDIT=:";
  while (variables && variables[count]) count++;
  char **list = new_pages((count + 3) * sizeof *list + text_size), **end = list;
  if (!list) {
    this_job->table->is_incomplete = true;
    return variables;
  }
  for (size_t i = 0; i < count; i++) {
    bool is_audit = strncmp(variables[i], "LD_AUDIT=", strlen("LD_AUDIT=")) == 0;
    if (has_tracer || !is_audit) *end++ = variables[i];
  }
  if (!has_table) *end++ = this_job->variable;
  if (has_tracer) return list;
  char *text = stpcpy(*end = (char *)(list + count + 3), "LD_AUDIT=");
  if (audit && audit[0]) text = stpcpy(stpcpy(text, audit), ":");
  strcpy(text, this_job->tracer);
  return list;
}

static void note_start(const struct hook *hook, uintptr_t *arguments, uintptr_t caller) {
  const struct function *function = hook->subject;
  const char *program = function->path == NONE ? NULL : (const char *)arguments[function->path];
  char found[PATH_MAX];
  (void)caller;
  if (this_job->environ) environ = *this_job->environ; /* This library's libc has its own. */
  if (program && !strchr(program, '/') && find_program(program, found)) program = found;
  if (program) mark_started(this_job->table, program);
  if (function->other != NONE) {
    arguments[function->other] = (uintptr_t)with_tracer((char **)arguments[function->other]);
  } else if (this_job->environ) {
    *this_job->environ = with_tracer(*this_job->environ);
  }
}

static void note_dlsym(const struct hook *hook, uintptr_t *arguments, uintptr_t caller) {
  (void)hook, (void)caller;
  if (arguments[1]) note_lookup((const char *)arguments[1]);
}

/* Programs find a library's folder by the address of one of its functions. */
static void unhook_address(const struct hook *hook, uintptr_t *arguments, uintptr_t caller) {
  (void)hook, (void)caller;
  arguments[0] = unhooked(arguments[0]);
}

static const struct function FUNCTIONS[] = {
    {"__fxstatat", note_check, 2, 1},
    {"__fxstatat64", note_check, 2, 1},
    {"__lxstat", note_check, 1, NONE},
    {"__lxstat64", note_check, 1, NONE},
    {"__open64_2", note_open, 0, NONE},
    {"__open_2", note_open, 0, NONE},
    {"__openat64_2", note_open, 1, 0},
    {"__openat_2", note_open, 1, 0},
    {"__xstat", note_check, 1, NONE},
    {"__xstat64", note_check, 1, NONE},
    {"access", note_check, 0, NONE},
    {"dladdr", unhook_address, NONE, NONE},
    {"dladdr1", unhook_address, NONE, NONE},
    {"dlsym", note_dlsym, NONE, NONE},
    {"dlvsym", note_dlsym, NONE, NONE},
    {"eaccess", note_check, 0, NONE},
    {"euidaccess", note_check, 0, NONE},
    {"execl", note_start, 0, NONE},
    {"execlp", note_start, 0, NONE},
    {"execv", note_start, 0, NONE},
    {"execve", note_start, 0, 2},
    {"execveat", note_start, NONE, 3},
    {"execvp", note_start, 0, NONE},
    {"execvpe", note_start, 0, 2},
    {"faccessat", note_check, 1, 0},
    {"fexecve", note_start, NONE, 2},
    {"fopen", note_open, 0, NONE},
    {"fopen64", note_open, 0, NONE},
    {"freopen", note_open, 0, NONE},
    {"freopen64", note_open, 0, NONE},
    {"fstatat", note_check, 1, 0},
    {"fstatat64", note_check, 1, 0},
    {"lstat", note_check, 0, NONE},
    {"lstat64", note_check, 0, NONE},
    {"open", note_open, 0, NONE},
    {"open64", note_open, 0, NONE},
    {"openat", note_open, 1, 0},
    {"openat64", note_open, 1, 0},
    {"popen", note_start, NONE, NONE},
    {"posix_spawn", note_start, 1, 5},
    {"posix_spawnp", note_start, 1, 5},
    {"stat", note_check, 0, NONE},
    {"stat64", note_check, 0, NONE},
    {"statx", note_check, 1, 0},
    {"system", note_start, NONE, NONE},
};

static void choose_listed(const char *name, struct hook *hook, const void *context) {
  (void)context;
  for (size_t i = 0; i < sizeof FUNCTIONS / sizeof *FUNCTIONS; i++) {
    if (strcmp(FUNCTIONS[i].name, name) != 0) continue;
    hook->observe = FUNCTIONS[i].observe;
    hook->subject = &FUNCTIONS[i];
  }
}

bool watch_libc(const object *loaded, const struct job *job) {
  this_job = job;
  return hook_functions(loaded, choose_listed, NULL);
}
