/* Sets the variables of environment.bzl. sandbox/environment.py does the same for Python. */
#include "loader.h"

#include <errno.h>

enum { MAX_FLAG_FILE_BYTES = 1 << 16 };
static const char BLANKS[] = " \t\r\n";
static const char BYTE_ORDER_MARK[] = "\xef\xbb\xbf";

/* XLA splits flags at blanks, unless the value is in double quotes with backslash escapes. */
static char *spell_flag(const char *flag, const char *value) {
  char *text = malloc(strlen(flag) + 2 * strlen(value) + sizeof "=\"\"");
  if (!text) return NULL;
  bool quoted = strpbrk(value, BLANKS) != NULL;
  char *out = text + sprintf(text, quoted ? "%s=\"" : "%s=", flag);
  for (; *value; value++) {
    if (quoted && (*value == '"' || *value == '\\')) *out++ = '\\';
    *out++ = *value;
  }
  strcpy(out, quoted ? "\"" : "");
  return text;
}

static char *read_flag_file(const char *path) {
  FILE *stream = fopen(path, "re");
  if (!stream) return NULL;
  char *text = calloc(1, MAX_FLAG_FILE_BYTES + 2);
  size_t size = text ? fread(text, 1, MAX_FLAG_FILE_BYTES + 1, stream) : 0;
  bool whole = text && !ferror(stream) && size <= MAX_FLAG_FILE_BYTES && strlen(text) == size;
  const char *start = whole ? text + (strncmp(text, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0) : NULL;
  if (start) start += strspn(start, BLANKS);
  char *flags = start && (start[0] == '-' || !start[0]) ? strdup(start) : NULL;
  free(text);
  fclose(stream);
  return flags;
}

/* The user's flags. XLA takes a value that does not start with a dash for a file of flags. */
static char *users_flags(const char *name) {
  const char *value = getenv(name);
  const char *start = value ? value + strspn(value, BLANKS) : "";
  char *flags = start[0] && start[0] != '-' ? read_flag_file(value) : strdup(start);
  for (size_t end = flags ? strlen(flags) : 0; end && strchr(BLANKS, flags[end - 1]);) {
    flags[--end] = '\0';
  }
  return flags;
}

static bool set(struct gsb_sandbox *sandbox, const char *name, const char *value) {
  const char *now = getenv(name);
  return (now && strcmp(now, value) == 0) || setenv(name, value, 1) == 0 ||
         gsb_fail(sandbox, "%s: cannot be set: %s.", name, strerror(errno));
}

static bool ends_with(const char *text, const char *end) {
  return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

/* The last flag of a name wins, so the sandbox's goes at the end. */
static bool add_flag(struct gsb_sandbox *sandbox, const struct gsb_variable *variable,
                     const char *value) {
  char *before = users_flags(variable->name), *flag = spell_flag(variable->flag, value), *both;
  bool done;
  if (!before) {
    done = gsb_fail(sandbox,
                    "%s: is neither flags nor a UTF-8 file of flags of at most 64 KiB. Start each "
                    "flag with two dashes.",
                    variable->name);
  } else if (flag && ends_with(before, flag)) {
    done = true;
  } else if (flag && asprintf(&both, "%s%s%s", before, before[0] ? " " : "", flag) >= 0) {
    done = set(sandbox, variable->name, both);
    free(both);
  } else {
    done = gsb_fail(sandbox, "%s: cannot be set: there is no memory left.", variable->name);
  }
  free(before);
  free(flag);
  return done;
}

bool gsb_set_environment(struct gsb_sandbox *sandbox) {
  for (const struct gsb_variable *at = sandbox->runtime->variables; at->name; at++) {
    char path[PATH_MAX];
    if (!join_path(path, sandbox->root, at->when[0] ? at->when : at->path) || !exists(path)) continue;
    const char *value = at->path[0] && join_path(path, sandbox->root, at->path) ? path : sandbox->root;
    if (!(at->flag[0] ? add_flag(sandbox, at, value) : set(sandbox, at->name, value))) return false;
  }
  return true;
}
