/* Becomes the command, so that its signals, terminal and exit code are its own. */
#include "launcher.h"

enum { NOT_RUNNABLE = 126, NOT_FOUND = 127 }; /* As shells report them. */

/* The kernel, or env, would take the carriage return for part of the interpreter's name. */
static bool has_windows_shebang(const char *path) {
  char line[256] = "";
  int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (fd < 0) return false;
  bool is_script = read(fd, line, sizeof line - 1) > 2 && strncmp(line, "#!", 2) == 0;
  close(fd);
  if (!is_script) return false;
  line[strcspn(line, "\n")] = '\0';
  const char *env = strstr(line, "/env "), *name = env ? env + strlen("/env ") : line + 2;
  return ends_with(line, "\r") && !strpbrk(name + strspn(name, " \t"), " \t");
}

static void warn_if_static(const char *path) {
  struct elf_facts facts = {0};
  read_elf(path, &facts);
  if (facts.is_static) {
    warn_once("%s is statically linked, so the seal covers only the programs that it starts", path);
  }
  free_elf(&facts);
}

int run_command(const struct policy *policy, char **argv, bool seals_process) {
  char found[PATH_MAX];
  const char *path = strchr(argv[0], '/') ? argv[0] : find_program(argv[0], found) ? found : "";
  if (!exists(path)) {
    if (is_trimmed(policy, argv[0])) {
      warn_once("%s: was trimmed from the sandbox. " TRACE_AGAIN, argv[0]);
    } else {
      warn_once("%s: there is no such command. Name a program after --, such as `python script.py`",
                argv[0]);
    }
    return NOT_FOUND;
  }
  if (has_windows_shebang(path)) {
    warn_once("%s: has Windows line ends (CRLF), which break its #! line. Convert it with dos2unix",
              path);
    return NOT_RUNNABLE;
  }
  if (seals_process) warn_if_static(path);
  execv(path, argv);
  if (errno == ENOENT) {
    warn_once("%s: the interpreter that it names does not exist. Check its #! line, or that it was "
              "built for this system",
              path);
  } else {
    warn_once("%s: is not an executable program (%s). Name a program after --, such as `python "
              "script.py`",
              path, strerror(errno));
  }
  return NOT_RUNNABLE;
}
