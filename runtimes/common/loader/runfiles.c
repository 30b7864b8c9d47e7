/* Looks up a path in Bazel's runfiles, which are a tree of links or only a manifest. */
#include "loader.h"

struct runfiles {
  char place[PATH_MAX];
  bool is_manifest;
};

/* A manifest line that starts with a space spells space, newline and backslash \s, \n and \b. */
static void unescape_manifest(char *text) {
  char *out = text;
  for (; *text; text++) {
    bool escaped = *text == '\\' && text[1];
    if (escaped) text++;
    *out++ = !escaped ? *text : *text == 's' ? ' ' : *text == 'n' ? '\n' : '\\';
  }
  *out = '\0';
}

static bool look_up_in_manifest(const char *manifest, const char *name, char *path) {
  FILE *stream = fopen(manifest, "re");
  char *line = NULL;
  size_t capacity = 0;
  bool found = false;
  while (stream && !found && getline(&line, &capacity, stream) > 0) {
    line[strcspn(line, "\n")] = '\0';
    char *key = line + (line[0] == ' '), *target = strchr(key, ' ');
    if (!target) continue;
    *target++ = '\0';
    if (key != line) {
      unescape_manifest(key);
      unescape_manifest(target);
    }
    found = strcmp(key, name) == 0 && copy_text(path, PATH_MAX, target);
  }
  free(line);
  if (stream) fclose(stream);
  return found;
}

static bool look_up(const struct runfiles *runfiles, const char *name, char *path) {
  if (runfiles->is_manifest) return look_up_in_manifest(runfiles->place, name, path);
  return join_path(path, runfiles->place, name) && exists(path);
}

/* Each line of _repo_mapping is "asking repository,apparent name,folder". The main repository's
 * lines come first. The others serve where it calls a module by another name, or not at all. */
static bool look_up_mapped(const struct runfiles *runfiles, const char *name, char *path) {
  const char *slash = strchr(name, '/');
  FILE *stream = slash && look_up(runfiles, "_repo_mapping", path) ? fopen(path, "re") : NULL;
  char *line = NULL, mapped[PATH_MAX];
  size_t capacity = 0;
  bool found = false;
  while (stream && !found && getline(&line, &capacity, stream) > 0) {
    line[strcspn(line, "\n")] = '\0';
    const char *apparent = strchr(line, ','), *folder = strrchr(line, ',');
    found = apparent && folder - apparent - 1 == slash - name &&
            strncmp(apparent + 1, name, (size_t)(slash - name)) == 0 &&
            join_path(mapped, folder + 1, slash + 1) && look_up(runfiles, mapped, path);
  }
  free(line);
  if (stream) fclose(stream);
  return found;
}

static bool look_in(const char *prefix, const char *suffix, bool is_manifest, const char *name,
                    char *path) {
  struct runfiles runfiles = {.is_manifest = is_manifest};
  if (!prefix || !prefix[0] ||
      snprintf(runfiles.place, PATH_MAX, "%s%s", prefix, suffix) >= PATH_MAX) {
    return false;
  }
  return look_up_mapped(&runfiles, name, path) || look_up(&runfiles, name, path);
}

/* A program that is another's data has no runfiles of its own: it is started inside the other's. */
static bool look_around(const char *program, const char *name, char *path) {
  char tree[PATH_MAX];
  char *end = copy_text(tree, sizeof tree, program) ? strstr(tree, ".runfiles/") : NULL;
  if (end) *end = '\0';
  return end && look_in(tree, ".runfiles", false, name, path);
}

bool find_runfile(const char *program, const char *name, char path[PATH_MAX]) {
  const char *started_as = program_invocation_name;
  return look_in(setting("RUNFILES_DIR"), "", false, name, path) ||
         look_in(setting("TEST_SRCDIR"), "", false, name, path) ||
         look_in(setting("RUNFILES_MANIFEST_FILE"), "", true, name, path) ||
         look_in(started_as, ".runfiles", false, name, path) ||
         look_in(program, ".runfiles", false, name, path) ||
         look_in(program, ".runfiles_manifest", true, name, path) ||
         look_around(started_as, name, path) || look_around(program, name, path);
}
