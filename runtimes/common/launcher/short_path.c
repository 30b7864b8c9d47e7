/* LD_AUDIT and PYTHONPATH split at colons, and glibc passes over an LD_AUDIT entry of 255 bytes or
 * more in silence. Bazel's paths can be that long. Such a sandbox is named through a link. */
#include "launcher.h"

static bool fits_in_list(const char *root) {
  return !strchr(root, ':') && strlen(root) + sizeof AUDIT_LIBRARY <= NAME_MAX;
}

/* The link is named after its target, so runs share it. No other user may be able to change it. */
static bool link_from(const char *temporary, const char *root, char *link) {
  char folder[PATH_MAX], name[64];
  struct stat status;
  snprintf(name, sizeof name, "gpu-sandbox-links-%u", geteuid());
  if (!temporary || temporary[0] != '/' || !join_path(folder, temporary, name)) return false;
  snprintf(name, sizeof name, "%016llx", hash_of(root));
  if (!join_path(link, folder, name) || !fits_in_list(link)) return false;
  mkdir(folder, 0700);
  bool is_ours = lstat(folder, &status) == 0 && S_ISDIR(status.st_mode) &&
                 status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH));
  return is_ours && (symlink(root, link) == 0 || same_file(link, root));
}

bool find_short_path(struct sandbox *sandbox, char path[PATH_MAX]) {
  if (fits_in_list(sandbox->root)) return copy_text(path, PATH_MAX, sandbox->root);
  return link_from(setting("TMPDIR"), sandbox->root, path) ||
         link_from("/tmp", sandbox->root, path) ||
         fail(sandbox,
              "%s: has a colon or is too long for LD_AUDIT, and no link to it can be made in "
              "/tmp. Move the sandbox, or name a writable folder in TMPDIR.",
              sandbox->root);
}
