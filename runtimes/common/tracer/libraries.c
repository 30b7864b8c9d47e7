/* A library is used once other code calls one of its functions, or binds to one of its variables.
 * Reads of a variable cannot be seen. */
#include "tracer.h"

#include <search.h>

#if defined(__x86_64__)
enum { COPIED = R_X86_64_COPY };
#else
enum { COPIED = R_AARCH64_COPY };
#endif

struct watched {
  struct span span;
  struct traced_file *file;
};

/* Names are known by their hash, since a library may be closed again. */
static struct variable {
  const struct variable *next;
  struct traced_file *file;
  uint64_t name;
  /* Another library's variable of this name would give way to a stand-in's. The weak ones, which
   * C++ puts into every library, are not in a stand-in. */
  bool can_replace_another;
} *variables;
static void *imported, *defined; /* Trees of the names that loaded objects have bound. */

struct span span_of(const object *loaded) {
  uintptr_t start = UINTPTR_MAX, end = 0;
  for (const Elf64_Phdr *at = loaded->dlpi_phdr; at < loaded->dlpi_phdr + loaded->dlpi_phnum;
       at++) {
    if (at->p_type != PT_LOAD) continue;
    if (at->p_vaddr < start) start = at->p_vaddr;
    if (at->p_vaddr + at->p_memsz > end) end = at->p_vaddr + at->p_memsz;
  }
  return (struct span){loaded->dlpi_addr + start, end - start};
}

/* A library's constructors may call its own functions. */
static void note_call(const struct hook *hook, uintptr_t *arguments, uintptr_t caller) {
  const struct watched *library = hook->subject;
  (void)arguments;
  if (!library->file->is_used && !is_in(library->span, caller)) library->file->is_used = true;
}

/* C++ code exports its copies of std::vector's functions and the like, and other libraries bind to
 * them by chance. A stand-in leaves them out. */
static void choose_own(const char *name, struct hook *hook, const void *library) {
  static const char *const STANDARD[] = {"_ZSt", "_ZNSt", "_ZNKSt"};
  for (size_t i = 0; i < sizeof STANDARD / sizeof *STANDARD; i++) {
    if (strncmp(name, STANDARD[i], strlen(STANDARD[i])) == 0) return;
  }
  hook->observe = note_call;
  hook->subject = library;
}

static int compare_hashes(const void *one, const void *other) {
  return ((uintptr_t)one > (uintptr_t)other) - ((uintptr_t)one < (uintptr_t)other);
}

static bool has_name(void *tree, uint64_t name) {
  return tfind((void *)name, &tree, compare_hashes) != NULL;
}

bool watch_library(const object *loaded, struct traced_file *file) {
  const Elf64_Sym *symbols = table_of(loaded, DT_SYMTAB), *end = symbols + count_symbols(loaded);
  const char *strings = table_of(loaded, DT_STRTAB);
  for (const Elf64_Sym *at = symbols; at < end; at++) {
    if (!is_exported(at) || is_function(at)) continue;
    struct variable *variable = malloc(sizeof *variable);
    if (!variable) return false;
    bool is_strong = at->st_info == ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT);
    uint64_t name = hash_of(strings + at->st_name);
    *variable = (struct variable){variables, file, name, is_strong};
    __atomic_store_n(&variables, variable, __ATOMIC_RELEASE);
    if (has_name(imported, name) || (is_strong && has_name(defined, name))) file->is_used = true;
  }
  struct watched *library = malloc(sizeof *library);
  if (!library) return false;
  *library = (struct watched){span_of(loaded), file};
  return hook_functions(loaded, choose_own, library);
}

static void note_binding(uint64_t name, bool is_import, const struct traced_file *user) {
  for (const struct variable *at = __atomic_load_n(&variables, __ATOMIC_ACQUIRE); at;
       at = at->next) {
    bool counts = at->name == name && at->file != user && (is_import || at->can_replace_another);
    if (counts) at->file->is_used = true;
  }
}

void note_lookup(const char *name) { note_binding(hash_of(name), true, NULL); }

static bool note_relocations(const object *loaded, const struct traced_file *file,
                             const Elf64_Rela *table, size_t first, size_t bytes) {
  const Elf64_Sym *symbols = table_of(loaded, DT_SYMTAB);
  const char *strings = table_of(loaded, DT_STRTAB);
  for (size_t i = first; table && i < bytes / sizeof *table; i++) {
    const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(table[i].r_info)];
    if (!symbol->st_name || is_function(symbol)) continue;
    bool is_import = symbol->st_shndx == SHN_UNDEF || ELF64_R_TYPE(table[i].r_info) == COPIED;
    uint64_t name = hash_of(strings + symbol->st_name);
    if (!tsearch((void *)name, is_import ? &imported : &defined, compare_hashes)) return false;
    note_binding(name, is_import, file);
  }
  return true;
}

/* `file` is the object's own, if it is one of the sandbox's. */
bool note_imports(const object *loaded, const struct traced_file *file) {
  return note_relocations(loaded, file, table_of(loaded, DT_RELA), value_of(loaded, DT_RELACOUNT),
                          value_of(loaded, DT_RELASZ)) &&
         note_relocations(loaded, file, table_of(loaded, DT_JMPREL), 0,
                          value_of(loaded, DT_PLTRELSZ));
}
