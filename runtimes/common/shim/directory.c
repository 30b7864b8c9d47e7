/* The folder that the shim sits in, which says what versions there are. */
#include "shim.h"

#include <dirent.h>
#include <stdlib.h>
#include <unistd.h>

/* Written by the constructor only. $ORIGIN can be a working folder plus a relative path. */
static char directory[2 * PATH_MAX + 2];

const char *shim_directory(void) { return directory; }

static bool has_members(const char *folder) {
  DIR *listing = opendir(folder);
  if (!listing) return false;
  struct dirent *entry;
  while ((entry = readdir(listing)) && !shim_family_of(entry->d_name)) continue;
  closedir(listing);
  return entry != NULL;
}

void shim_locate(void) {
  Dl_info info;
  struct link_map *self;
  char path[PATH_MAX];
  if (!dladdr1(directory, &info, (void **)&self, RTLD_DL_LINKMAP)) return;

  /* $ORIGIN comes first: it survives a chdir and stays inside a runfiles tree. dlinfo copies it
   * unchecked, so make sure that there is one and that it fits. */
  const char *file = self->l_name[0] ? self->l_name : "/proc/self/exe";
  bool has_origin = self->l_name[0] == '/' || (self->l_name[0] && getcwd(path, sizeof path));
  if (has_origin && dlinfo(self, RTLD_DI_ORIGIN, directory) == 0 && has_members(directory)) return;

  /* A lone link to the shim, as in Bazel's _solib folders, stands for the sandbox it leads to. */
  if (realpath(file, path) && to_parent(path) && (!directory[0] || has_members(path))) {
    copy_text(directory, sizeof directory, path);
  }
}

/* Whether `path` is one of the folder's files, by whatever route. */
bool shim_holds(const char *path) {
  char ours[PATH_MAX];
  return directory[0] && base_name(path)[0] && join_path(ours, directory, base_name(path)) &&
         same_file(path, ours);
}

static void keep_newest(char best[NAME_MAX + 1], const char *file) {
  if (strverscmp(file, best) > 0) copy_text(best, NAME_MAX + 1, file);
}

void shim_search(const char *name, struct shim_search *found) {
  const struct shim_family *family = shim_family_of(name);
  char path[PATH_MAX];
  memset(found, 0, sizeof *found);
  if (!directory[0]) return;
  if (join_path(path, directory, base_name(name)) && exists(path)) {
    copy_text(found->file, sizeof found->file, base_name(name));
    return;
  }
  DIR *listing = family ? opendir(directory) : NULL;
  if (!listing) return;
  for (struct dirent *entry; (entry = readdir(listing));) {
    const char *file = entry->d_name;
    const struct shim_family *other = shim_family_of(file);
    if (other && strcmp(other->component, family->component) == 0) found->has_component = true;
    if (shim_same_stem(file, name)) {
      keep_newest(shim_versions_agree(file, name) ? found->file : found->other_version, file);
    }
  }
  closedir(listing);
}
