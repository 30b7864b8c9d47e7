/* Reads the libraries that are in memory. */
#include "core.h"

const Elf64_Phdr *segment_at(const object *loaded, uint32_t type, uintptr_t address) {
  for (const Elf64_Phdr *at = loaded->dlpi_phdr; at < loaded->dlpi_phdr + loaded->dlpi_phnum;
       at++) {
    if (at->p_type == type && address - loaded->dlpi_addr - at->p_vaddr < at->p_memsz) return at;
  }
  return NULL;
}

int protection_in(const Elf64_Phdr *segment) {
  uint32_t flags = segment->p_flags;
  return PROT_READ | (flags & PF_W ? PROT_WRITE : 0) | (flags & PF_X ? PROT_EXEC : 0);
}

const Elf64_Dyn *dynamic_of(const object *loaded) {
  for (const Elf64_Phdr *at = loaded->dlpi_phdr; at < loaded->dlpi_phdr + loaded->dlpi_phnum;
       at++) {
    if (at->p_type == PT_DYNAMIC) return (const Elf64_Dyn *)(loaded->dlpi_addr + at->p_vaddr);
  }
  return NULL;
}

uintptr_t value_of(const object *loaded, Elf64_Sxword tag) {
  for (const Elf64_Dyn *entry = dynamic_of(loaded); entry && entry->d_tag != DT_NULL; entry++) {
    if (entry->d_tag == tag) return entry->d_un.d_val;
  }
  return 0;
}

/* glibc adds the load address to these entries, unless the dynamic section is read-only. */
const void *table_of(const object *loaded, Elf64_Sxword tag) {
  uintptr_t address = value_of(loaded, tag);
  if (address && !segment_at(loaded, PT_LOAD, address)) address += loaded->dlpi_addr;
  return (const void *)address;
}

struct soname_query {
  const char *soname;
  char *path;
};

static int match_soname(object *loaded, size_t size, void *data) {
  struct soname_query *query = data;
  uintptr_t offset = value_of(loaded, DT_SONAME);
  const char *strings = table_of(loaded, DT_STRTAB);
  const char *soname = offset && strings ? strings + offset : base_name(loaded->dlpi_name);
  (void)size;
  return strcmp(soname, query->soname) == 0 && copy_text(query->path, PATH_MAX, loaded->dlpi_name);
}

/* The first loaded library with this soname, which is the one that a DT_NEEDED would get. */
bool find_loaded(const char *soname, char path[PATH_MAX]) {
  struct soname_query query = {soname, path};
  return dl_iterate_phdr(match_soname, &query) != 0;
}
