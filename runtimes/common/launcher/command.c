/* Becomes the command, so that its signals, terminal and exit code are its own. */
#include "launcher.h"

#include <sys/statvfs.h>
#include <sys/xattr.h>

enum { NOT_RUNNABLE = 126, NOT_FOUND = 127 }; /* As shells report them. */
enum { LINE_SIZE = 256 };
#define NAME_A_PROGRAM "Name a program after --, such as `python script.py`."

static void read_first_line(const char *path, char line[LINE_SIZE]) {
  int fd = is_regular_file(path) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
  memset(line, 0, LINE_SIZE);
  if (fd < 0) return;
  if (read(fd, line, LINE_SIZE - 1) > 0) line[strcspn(line, "\n")] = '\0';
  close(fd);
}

/* The program that a #! line names, directly or through env. Null for any other line. */
static const char *interpreter_in(char *line) {
  if (strncmp(line, "#!", 2) != 0) return NULL;
  char *word = strtok(line + 2, " \t");
  return word && strcmp(base_name(word), "env") == 0 ? strtok(NULL, " \t") : word;
}

static const char *locate_program(const char *name, char found[PATH_MAX]) {
  return strchr(name, '/') ? name : find_program(name, found) ? found : "";
}

/* glibc takes no audit library into a program that gains rights as it starts. */
static bool gains_rights(const char *path) {
  struct stat file;
  struct statvfs mount;
  if (stat(path, &file) != 0 || statvfs(path, &mount) != 0 || mount.f_flag & ST_NOSUID)
    return false;
  if (file.st_mode & S_ISUID && file.st_uid != getuid()) return true;
  if (file.st_mode & S_ISGID && file.st_mode & S_IXGRP && file.st_gid != getgid()) return true;
  return getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0;
}

static void warn_if_out_of_reach(const char *path) {
  struct elf_facts facts = {0};
  read_elf(path, &facts);
  if (facts.is_static) {
    warn_once("%s is statically linked, so the seal covers only the programs that it starts.",
              path);
  } else if (gains_rights(path)) {
    warn_once("%s is setuid or setgid, or has file capabilities, so glibc runs it unsealed. Start "
              "the launcher with those rights, and give it a plain copy of the program.",
              path);
  }
  free_elf(&facts);
}

int run_command(const struct policy *policy, char **argv, const char *seal,
                struct trace_table *table) {
  char found[PATH_MAX], other[PATH_MAX], line[LINE_SIZE];
  const char *path = locate_program(argv[0], found);
  if (!exists(path)) {
    bool trimmed = is_trimmed(policy, argv[0]);
    warn_once("%s: %s", argv[0],
              trimmed ? "was trimmed from the sandbox. " TRACE_AGAIN
                      : "there is no such command. " NAME_A_PROGRAM);
    return NOT_FOUND;
  }
  read_first_line(path, line);
  bool is_elf = strncmp(line, ELFMAG, SELFMAG) == 0;
  const char *interpreter = interpreter_in(line);
  if (interpreter && ends_with(interpreter, "\r")) {
    warn_once(
        "%s: has Windows line ends (CRLF), which break its #! line. Convert it with dos2unix.",
        path);
    return NOT_RUNNABLE;
  }
  if (seals_process(seal))
    warn_if_out_of_reach(interpreter ? locate_program(interpreter, other) : path);
  if (table) mark_started(table, path);
  (is_elf ? execv : execvp)(path, argv); /* execvp gives a script with no #! line to the shell. */
  if (errno == ENOENT) {
    warn_once("%s: the interpreter that it names does not exist. Check its #! line, or that it was "
              "built for this system.",
              path);
  } else {
    warn_once("%s: is not an executable program (%s). " NAME_A_PROGRAM, path, strerror(errno));
  }
  return NOT_RUNNABLE;
}
