/* Starts the program again with other variables. None of its code has run, so it cannot tell. */
#include "audit.h"

#include <sys/auxv.h>

static void restart(char **argv) {
  /* For a script, the kernel has put the interpreter in argv, and so that is what must start. */
  const char *started = (const char *)getauxval(AT_EXECFN);
  char program[PATH_MAX] = "";
  if (!realpath("/proc/self/exe", program)) return;
  execv(started && same_file(started, program) ? started : program, argv);
}

/* An audit library brings a second libc. valgrind would watch that one in place of the program's,
 * miss the program's heap errors and crash at its end. */
void step_aside_for_valgrind(struct sandbox *sandbox, char **argv) {
  const char *program = (const char *)getauxval(AT_EXECFN);
  char root[PATH_MAX];
  if (!program || strcmp(base_name(program), "valgrind") != 0 || !getauxval(AT_BASE)) return;
  const char *seal = setting("GPU_SANDBOX_SEAL"); /* Else it could start again without end. */
  if ((seal && !seals_process(seal)) || !find_short_path(&sandbox->problem, sandbox->root, root))
    return;
  warn_once("valgrind cannot run under the process seal, so %s/lib is only put first on "
            "LD_LIBRARY_PATH. An rpath or a full path can still bring in other GPU libraries.",
            root);
  set_list(sandbox, "LD_LIBRARY_PATH", "/lib", root, true);
  set_variable(sandbox, "GPU_SANDBOX_SEAL", "plugin");
  set_list(sandbox, "LD_AUDIT", AUDIT_LIBRARY, NULL, false);
  if (setting(TRACE_VARIABLE)) warn_once("valgrind's program is not traced. Trace it by itself.");
  set_list(sandbox, "LD_AUDIT", TRACER, NULL, false);
  restart(argv);
}

/* Some libraries need more static TLS than is reserved, as ThreadSanitizer's does. */
void make_room_for_tls(const char *path, char **argv) {
  static size_t needed;
  struct elf_facts facts = {0};
  if (getenv("LD_TRACE_LOADED_OBJECTS")) return; /* ldd only lists the libraries. */
  if (!read_elf(path, &facts)) needed += facts.tls_size;
  free_elf(&facts);
  if (!facts.tls_size || needed <= reserved_tls()) return;
  log_line("%s needs %zu bytes of static TLS: starting again", path, needed);
  /* With no AT_BASE the dynamic loader was run as a command, and has taken its options off argv. */
  if (getauxval(AT_BASE) && reserve_tls(needed)) restart(argv);
  /* Without the flag, only a program that uses the library's variables itself needs the room. */
  if (!facts.has_static_tls) return;
  warn_once(
      "the seal may leave too little static TLS for %s. If the program does not start, use glibc "
      "2.32 or later and set GLIBC_TUNABLES=glibc.rtld.optional_static_tls=%zu.",
      path, needed);
}
