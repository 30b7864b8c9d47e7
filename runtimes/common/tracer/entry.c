/* What glibc calls: see rtld-audit(7). */
#include "tracer.h"

static struct job job;

EXPORTED unsigned la_version(unsigned version) {
  Dl_info self;
  const char *path = setting(TRACE_VARIABLE);
  errno = ENOENT;
  if (path && dladdr(&job, &self) && asprintf(&job.variable, TRACE_VARIABLE "=%s", path) > 0) {
    job.tracer = self.dli_fname;
    job.table = map_trace_table(path);
  }
  if (job.table) {
    mark_used(job.table, "/proc/self/exe");
  } else {
    warn_once("%s is not traced, since %s cannot be opened: %s. Trace a job on each of its "
              "machines, and let it wait for its children.",
              (const char *)getauxval(AT_EXECFN), path ? path : TRACE_VARIABLE, strerror(errno));
  }
  return version;
}

/* Before glibc 2.34, some of libc's functions are in the other two. */
static bool is_libc(const char *path) {
  return same_stem(path, "libc") || same_stem(path, "libdl") || same_stem(path, "libpthread");
}

/* False if the trace can no longer be trusted. */
static bool examine(const object *loaded) {
  const char *path = loaded->dlpi_name;
  struct traced_file *file = find_traced_file(job.table, AT_FDCWD, path);
  if (file) {
    file->is_seen = true;
    if (file->is_watched && !watch_library(loaded, file)) file->is_used = true;
  }
  bool is_launcher = !path[0] && same_stem((const char *)getauxval(AT_EXECFN), LAUNCHER);
  if (is_launcher || same_stem(path, LOADER_FILE)) job.loader = span_of(loaded);
  for (const struct runtime *runtime = gsb_runtimes; runtime->name; runtime++) {
    if (same_stem(path, runtime->shim)) job.shim = span_of(loaded);
  }
  return note_imports(loaded, file) && (!is_libc(path) || watch_libc(loaded, &job));
}

/* The object is mapped, and nothing is bound to it yet. */
EXPORTED unsigned la_objopen(struct link_map *opened, Lmid_t space, uintptr_t *cookie) {
  static struct segments segments;
  static bool has_program;
  (void)space, (void)cookie;
  object loaded = {.dlpi_addr = opened->l_addr, .dlpi_name = opened->l_name};
  has_program |= !opened->l_name[0];
  if (!job.table || !has_program) return 0; /* Before the program come other audit libraries. */
  if (!opened->l_name[0]) { /* The program. */
    loaded.dlpi_phdr = (const Elf64_Phdr *)getauxval(AT_PHDR);
    loaded.dlpi_phnum = (Elf64_Half)getauxval(AT_PHNUM);
  } else if (read_segments(opened->l_name, &segments)) {
    loaded.dlpi_phdr = segments.headers;
    loaded.dlpi_phnum = (Elf64_Half)segments.count;
  } else if (!strchr(opened->l_name, '/')) { /* The kernel's, which is no file. */
    return 0;
  }
  if (dynamic_of(&loaded) != opened->l_ld || !examine(&loaded)) {
    job.table->is_incomplete = true;
    warn_once("%s cannot be traced: %s.", opened->l_name, strerror(errno));
  }
  return 0;
}

EXPORTED void la_preinit(uintptr_t *cookie) { job.environ = dlsym((void *)*cookie, "environ"); }
