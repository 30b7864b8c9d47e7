/* The tracer's parts, as they see each other. It is an audit library that `--trace` puts into each
 * process of a job, where it marks the sandbox's files that are opened, started or called. */
#ifndef GPU_SANDBOX_TRACER_H
#define GPU_SANDBOX_TRACER_H

#include "../core/core.h"

#include <sys/auxv.h>

/* hooks.c: sends each call of an exported function past an observer. Only the symbol table in
 * memory changes, so a call is seen however it is bound: lazily, at once, by address or dlsym. */
struct hook;
/* It may change the first six `arguments`. It runs in any thread, in a signal handler and after
 * vfork, so it takes no lock. */
typedef void observer(const struct hook *hook, uintptr_t *arguments, uintptr_t caller);
struct hook {
  unsigned char code[16];
  void (*enter)(void); /* The assembly knows the offsets of these three. */
  observer *observe;
  uintptr_t function;
  const void *subject;
};
/* Sets `observe` and `subject` if the function is to be hooked. */
typedef void chooser(const char *name, struct hook *hook, const void *context);
INTERNAL size_t count_symbols(const object *loaded);
INTERNAL bool hook_functions(const object *loaded, chooser *choose, const void *context);
INTERNAL uintptr_t unhooked(uintptr_t address);

/* libraries.c: whether anything uses a library that is loaded. */
struct span {
  uintptr_t start, size;
};
INTERNAL struct span span_of(const object *loaded);
INTERNAL bool watch_library(const object *loaded, struct traced_file *file);
INTERNAL bool note_imports(const object *loaded, const struct traced_file *file);
INTERNAL void note_lookup(const char *name);

/* libc.c: the files that the program opens, and the programs that it starts. */
struct job {
  struct trace_table *table;
  char *variable;           /* TRACE_VARIABLE, with its value. */
  const char *tracer;       /* This library's path. */
  char ***environ;          /* The program's, once it is known. */
  struct span shim, loader; /* In a launcher's process, `loader` is the launcher. */
};
INTERNAL bool watch_libc(const object *loaded, const struct job *job);

/* Zeroed memory that is never freed, without malloc's lock. */
static inline void *new_pages(size_t size) {
  void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return pages == MAP_FAILED ? NULL : pages;
}

static inline bool is_in(struct span span, uintptr_t address) {
  return address - span.start < span.size;
}

static inline bool is_function(const Elf64_Sym *symbol) {
  unsigned type = ELF64_ST_TYPE(symbol->st_info);
  return type == STT_FUNC || type == STT_GNU_IFUNC;
}

static inline bool is_exported(const Elf64_Sym *symbol) {
  return symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS &&
         ELF64_ST_BIND(symbol->st_info) != STB_LOCAL;
}

#endif
