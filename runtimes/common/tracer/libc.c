/* Observes the C library's functions that open a file, start a program or look up a symbol. */
#include "tracer.h"

enum { NONE = -1 };
struct function {
  const char *name;
  observer *observe;
  int path, other; /* Positions of arguments. `other` is that of a folder, or of an environment. */
};
static const struct job *this_job;

static void note_open(const struct hook *hook, uintptr_t *arguments, uintptr_t caller) {
  const struct function *function = hook->subject;
  /* Our own libraries read the headers of a library before they load it. */
  if (is_in(this_job->shim, caller) || is_in(this_job->loader, caller)) return;
  int folder = function->other == NONE ? AT_FDCWD : (int)arguments[function->other];
  mark_used(this_job->table, folder, (const char *)arguments[function->path]);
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
  bool has_tracer = audit && strstr(audit, TRACER), has_table = value_among(variables, TRACE_VARIABLE "=");
  if (has_tracer && has_table) return variables;
  size_t count = 0, text_size = strlen(audit ? audit : "") + PATH_MAX + sizeof "LD_AUDIT=:";
  while (variables && variables[count]) count++;
  char **list = new_pages((count + 3) * sizeof *list + text_size), **end = list;
  if (!list) {
    this_job->table->is_incomplete = true;
    return variables;
  }
  for (size_t i = 0; i < count; i++) {
    if (has_tracer || strncmp(variables[i], "LD_AUDIT=", strlen("LD_AUDIT=")) != 0) *end++ = variables[i];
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
    {"__open64_2", note_open, 0, NONE},
    {"__open_2", note_open, 0, NONE},
    {"__openat64_2", note_open, 1, 0},
    {"__openat_2", note_open, 1, 0},
    {"dladdr", unhook_address, NONE, NONE},
    {"dladdr1", unhook_address, NONE, NONE},
    {"dlsym", note_dlsym, NONE, NONE},
    {"dlvsym", note_dlsym, NONE, NONE},
    {"execl", note_start, 0, NONE},
    {"execlp", note_start, 0, NONE},
    {"execv", note_start, 0, NONE},
    {"execve", note_start, 0, 2},
    {"execveat", note_start, NONE, 3},
    {"execvp", note_start, 0, NONE},
    {"execvpe", note_start, 0, 2},
    {"fexecve", note_start, NONE, 2},
    {"fopen", note_open, 0, NONE},
    {"fopen64", note_open, 0, NONE},
    {"freopen", note_open, 0, NONE},
    {"freopen64", note_open, 0, NONE},
    {"open", note_open, 0, NONE},
    {"open64", note_open, 0, NONE},
    {"openat", note_open, 1, 0},
    {"openat64", note_open, 1, 0},
    {"popen", note_start, NONE, NONE},
    {"posix_spawn", note_start, 1, 5},
    {"posix_spawnp", note_start, 1, 5},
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
