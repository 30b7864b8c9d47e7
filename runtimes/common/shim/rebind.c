/* Points the dlopen slots of libraries in memory at the shim. No file is changed. */
#include "shim.h"

#include <pthread.h>

#if defined(__x86_64__)
enum { JUMP_SLOT = R_X86_64_JUMP_SLOT, GOT_SLOT = R_X86_64_GLOB_DAT, POINTER = R_X86_64_64 };
#else
enum { JUMP_SLOT = R_AARCH64_JUMP_SLOT, GOT_SLOT = R_AARCH64_GLOB_DAT, POINTER = R_AARCH64_ABS64 };
#endif

/* Covers unprotect, write and protect. Nothing that takes the loader's lock may run under it: a
 * constructor calls back into the shim while the loader holds that lock. */
static pthread_mutex_t write_lock = PTHREAD_MUTEX_INITIALIZER;

static int protection_of(const object *loaded, uintptr_t address, uintptr_t page_size) {
  const Elf64_Phdr *segment = segment_at(loaded, PT_LOAD, address);
  const Elf64_Phdr *relro = segment_at(loaded, PT_GNU_RELRO, address);
  /* glibc leaves the last, partial page of the RELRO range writable. */
  if (relro && address < ((loaded->dlpi_addr + relro->p_vaddr + relro->p_memsz) & -page_size)) {
    return PROT_READ;
  }
  return segment ? protection_in(segment) : PROT_READ | PROT_WRITE;
}

static bool write_slot(const object *loaded, uintptr_t *slot, uintptr_t value) {
  uintptr_t page_size = (uintptr_t)sysconf(_SC_PAGESIZE);
  void *page = (void *)((uintptr_t)slot & -page_size);
  int protection = protection_of(loaded, (uintptr_t)slot, page_size);
  bool locked = !(protection & PROT_WRITE);

  pthread_mutex_lock(&write_lock);
  bool writable = !locked || mprotect(page, page_size, protection | PROT_WRITE) == 0;
  if (writable) __atomic_store_n(slot, value, __ATOMIC_RELEASE);
  if (writable && locked) mprotect(page, page_size, protection);
  pthread_mutex_unlock(&write_lock);
  return writable;
}

static bool rebind_table(const object *loaded, const Elf64_Rela *table, size_t first, size_t bytes,
                         const struct stand_ins *stand_ins) {
  const Elf64_Sym *symbols = table_of(loaded, DT_SYMTAB);
  const char *strings = table_of(loaded, DT_STRTAB);
  for (size_t i = first; table && i < bytes / sizeof *table; i++) {
    uint32_t type = ELF64_R_TYPE(table[i].r_info);
    if (type != JUMP_SLOT && type != GOT_SLOT && type != POINTER) continue;
    const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(table[i].r_info)];
    if (symbol->st_shndx != SHN_UNDEF) continue;
    bool plain = strcmp(strings + symbol->st_name, "dlopen") == 0;
    if (!plain && strcmp(strings + symbol->st_name, "dlmopen") != 0) continue;

    uintptr_t *slot = (uintptr_t *)(loaded->dlpi_addr + table[i].r_offset);
    uintptr_t now = __atomic_load_n(slot, __ATOMIC_ACQUIRE);
    uintptr_t real = plain ? (uintptr_t)dlopen : (uintptr_t)dlmopen;
    uintptr_t ours = plain ? (uintptr_t)stand_ins->dlopen : (uintptr_t)stand_ins->dlmopen;
    /* A pointer in data is a variable, which the library may have set to something else. */
    if (now == ours || (type == POINTER && now != real)) continue;
    if (!write_slot(loaded, slot, ours)) return false;
  }
  return true;
}

static bool rebind_object(const object *loaded, const struct stand_ins *stand_ins) {
  bool is_shim = segment_at(loaded, PT_LOAD, (uintptr_t)&write_lock) != NULL;
  if (is_shim || strcmp(base_name(loaded->dlpi_name), LOADER_FILE) == 0) return true;
  /* The first DT_RELACOUNT entries, nearly all in a large library, name no symbol. */
  return rebind_table(loaded, table_of(loaded, DT_RELA), value_of(loaded, DT_RELACOUNT),
                      value_of(loaded, DT_RELASZ), stand_ins) &&
         rebind_table(loaded, table_of(loaded, DT_JMPREL), 0, value_of(loaded, DT_PLTRELSZ),
                      stand_ins);
}

/* Which objects to rebind: one handle, or all that a policy's folder holds. */
struct rebinding {
  const struct link_map *handle;
  const struct policy *policy;
  const struct stand_ins *stand_ins;
};

enum { REBOUND = 1, FAILED };

static int rebind_if_handle(object *loaded, size_t size, void *data) {
  const struct rebinding *job = data;
  (void)size;
  if (dynamic_of(loaded) != job->handle->l_ld) return 0;
  return rebind_object(loaded, job->stand_ins) ? REBOUND : FAILED;
}

bool rebind(void *handle, const struct stand_ins *stand_ins) {
  struct rebinding job = {.handle = handle, .stand_ins = stand_ins};
  return dl_iterate_phdr(rebind_if_handle, &job) == REBOUND;
}

/* The dynamic loader has already chosen these, so all that is left to do is to say so. */
static void warn_of_foreign_needs(const struct policy *policy, const object *loaded) {
  const char *strings = table_of(loaded, DT_STRTAB);
  for (const Elf64_Dyn *entry = dynamic_of(loaded); entry && entry->d_tag != DT_NULL; entry++) {
    if (entry->d_tag != DT_NEEDED) continue;
    const char *name = strings + entry->d_un.d_val;
    char path[PATH_MAX], ours[PATH_MAX];
    join_path(ours, policy->folder, name);
    if (find_loaded(name, path) && is_foreign(policy, path) && !same_contents(path, ours)) {
      warn_once(
          "%s is bound to %s, from outside %s. Start the program with `gpu-sandbox run --seal "
          "process`, or set GPU_SANDBOX_ALLOW=%s to accept this.",
          base_name(loaded->dlpi_name), path, policy->folder, name);
    }
  }
}

static int rebind_if_bundled(object *loaded, size_t size, void *data) {
  const struct rebinding *job = data;
  const char *path = loaded->dlpi_name;
  (void)size;
  if (!is_bundled(job->policy, path)) return 0;
  if (!rebind_object(loaded, job->stand_ins)) {
    warn_once("%s cannot be sealed: mprotect failed.", path);
  }
  warn_of_foreign_needs(job->policy, loaded);
  return 0;
}

/* Seals the bundled libraries that were loaded with the shim, as a plugin's DT_NEEDED. */
void rebind_preloaded(const struct policy *policy, const struct stand_ins *stand_ins) {
  struct rebinding job = {.policy = policy, .stand_ins = stand_ins};
  dl_iterate_phdr(rebind_if_bundled, &job);
}
