/* Reads an ELF file's headers without mapping it. */
#include "core.h"

enum { MAX_DYNAMIC_BYTES = 1 << 20 };
static const char DAMAGED[] = "it is cut off or damaged";

struct file {
  int fd;
  uint64_t size;
  Elf64_Phdr *segments;
  size_t segment_count;
};

static bool inside(const struct file *file, uint64_t offset, uint64_t size) {
  return offset <= file->size && size <= file->size - offset;
}

/* `size` bytes and a NUL after them, or null. */
static void *read_block(const struct file *file, uint64_t offset, uint64_t size) {
  char *block = inside(file, offset, size) ? calloc(1, size + 1) : NULL;
  if (block && pread(file->fd, block, size, (off_t)offset) == (ssize_t)size) return block;
  free(block);
  return NULL;
}

static char *read_string(const struct file *file, uint64_t address) {
  for (size_t i = 0; i < file->segment_count; i++) {
    const Elf64_Phdr *segment = &file->segments[i];
    uint64_t into = address - segment->p_vaddr;
    if (segment->p_type != PT_LOAD || into >= segment->p_filesz) continue;
    uint64_t left = segment->p_filesz - into;
    return read_block(file, segment->p_offset + into, left < PATH_MAX ? left : PATH_MAX);
  }
  return NULL;
}

static bool read_entries(const struct file *file, const Elf64_Dyn *entries, size_t limit,
                         struct elf_facts *facts) {
  uint64_t strings = 0;
  size_t count = 0;
  for (; count < limit && entries[count].d_tag != DT_NULL; count++) {
    if (entries[count].d_tag == DT_STRTAB) strings = entries[count].d_un.d_ptr;
  }
  if (!(facts->needed = calloc(count + 1, sizeof *facts->needed))) return false;
  for (const Elf64_Dyn *entry = entries; entry < entries + count; entry++) {
    char **slot = NULL;
    if (entry->d_tag == DT_FLAGS) facts->has_static_tls = entry->d_un.d_val & DF_STATIC_TLS;
    if (entry->d_tag == DT_NEEDED) slot = &facts->needed[facts->needed_count++];
    if (entry->d_tag == DT_SONAME && !facts->soname) slot = &facts->soname;
    if ((entry->d_tag == DT_RPATH || entry->d_tag == DT_RUNPATH) && !facts->rpath) {
      slot = &facts->rpath;
    }
    if (slot && !(*slot = read_string(file, strings + entry->d_un.d_val))) return false;
  }
  return true;
}

static const char *read_header(int fd, Elf64_Ehdr *header) {
  if (pread(fd, header, sizeof *header, 0) != sizeof *header ||
      memcmp(header->e_ident, ELFMAG, SELFMAG) != 0) {
    return "it is not an ELF file";
  }
  bool is_ours = header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_machine == THIS_MACHINE;
  return is_ours ? NULL : "it is for another architecture";
}

bool read_segments(const char *path, struct segments *segments) {
  Elf64_Ehdr header;
  int fd = is_regular_file(path) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
  if (fd < 0) return false;
  ssize_t size = -1;
  if (!read_header(fd, &header)) {
    size = pread(fd, segments->headers, sizeof segments->headers, (off_t)header.e_phoff);
  }
  close(fd);
  if (size < 0) return false;
  segments->count = header.e_phnum;
  return segments->count * sizeof(Elf64_Phdr) <= (size_t)size;
}

static const char *read_file(struct file *file, struct elf_facts *facts) {
  Elf64_Ehdr header;
  const char *problem = read_header(file->fd, &header);
  if (problem) return problem;
  file->segment_count = header.e_phnum;
  file->segments = read_block(file, header.e_phoff, file->segment_count * sizeof(Elf64_Phdr));
  if (!file->segments) return DAMAGED;

  const Elf64_Phdr *dynamic = NULL;
  facts->is_static = true;
  for (size_t i = 0; i < file->segment_count; i++) {
    const Elf64_Phdr *segment = &file->segments[i];
    /* glibc would map a cut-off file all the same, and die of SIGBUS. */
    bool mapped = segment->p_type == PT_LOAD && segment->p_filesz;
    if (mapped && !inside(file, segment->p_offset, segment->p_filesz)) return DAMAGED;
    if (segment->p_type == PT_DYNAMIC) dynamic = segment;
    if (segment->p_type == PT_INTERP) facts->is_static = false;
    if (segment->p_type == PT_TLS) facts->tls_size = segment->p_memsz + segment->p_align;
  }
  if (!dynamic) return "it is not a shared library";
  if (dynamic->p_filesz > MAX_DYNAMIC_BYTES) return DAMAGED;
  Elf64_Dyn *entries = read_block(file, dynamic->p_offset, dynamic->p_filesz);
  bool read = entries && read_entries(file, entries, dynamic->p_filesz / sizeof *entries, facts);
  free(entries);
  if (facts->soname || facts->needed_count) facts->is_static = false;
  return read ? NULL : DAMAGED;
}

const char *read_elf(const char *path, struct elf_facts *facts) {
  struct file file = {.fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  struct stat status;
  if (file.fd < 0) return strerror(errno);
  if (fstat(file.fd, &status) == 0) file.size = (uint64_t)status.st_size;
  const char *problem = read_file(&file, facts);
  free(file.segments);
  close(file.fd);
  return problem;
}

void free_elf(struct elf_facts *facts) {
  for (size_t i = 0; i < facts->needed_count; i++) free(facts->needed[i]);
  free(facts->needed);
  free(facts->soname);
  free(facts->rpath);
}

const char *read_soname(const char *path, char soname[NAME_MAX + 1]) {
  struct elf_facts facts = {0};
  const char *problem = read_elf(path, &facts);
  copy_text(soname, NAME_MAX + 1, facts.soname ? facts.soname : "");
  free_elf(&facts);
  return problem;
}
