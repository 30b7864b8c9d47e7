/* Finds and opens NVIDIA's user-space driver, the one part of CUDA that belongs to the host. */
#include "loader.h"

#include <dirent.h>
#include <fnmatch.h>

/* Where the driver is on hosts whose dynamic loader does not know, or offers a stub first. */
static const char *const FOLDERS[] = {
    "/run/opengl-driver/lib",  /* NixOS */
    "/usr/lib/wsl/lib",        /* WSL */
    "/usr/local/nvidia/lib64", /* NVIDIA's containers and Kubernetes */
    "/usr/local/nvidia/lib",
#if defined(__x86_64__)
    "/usr/lib/x86_64-linux-gnu",
#else
    "/usr/lib/aarch64-linux-gnu",
    "/usr/lib/aarch64-linux-gnu/nvidia",
    "/usr/lib/aarch64-linux-gnu/tegra",
#endif
    "/usr/lib64",
    "/usr/lib64/nvidia",
    "/usr/lib",
    NULL,
};

/* What the driver and XLA later open by name. They must be of the driver's own release. */
static const char *const COMPANIONS[] = {
    "libnvidia-gpucomp.so.*", "libnvidia-ptxjitcompiler.so.1", "libnvidia-nvvm*.so.4",
    "libnvidia-tileiras.so*", "libnvidia-ml.so.1",             NULL,
};

/* Why no driver is open yet, from the least to the most telling. */
enum verdict { ABSENT, UNLOADABLE, STUB, TOO_OLD };

struct search {
  int needed; /* As cuDriverGetVersion counts: 13000 is 13.0. */
  enum verdict verdict;
  int version;               /* For TOO_OLD. */
  char detail[2 * PATH_MAX]; /* The path, or for UNLOADABLE the dynamic loader's message. */
};

/* Calls `visit` on each file that fits `pattern`. */
static void for_each_file(const char *folder, const char *pattern,
                          void (*visit)(const char *path, void *data), void *data) {
  DIR *listing = opendir(folder);
  char path[PATH_MAX];
  for (struct dirent *entry; listing && (entry = readdir(listing));) {
    if (fnmatch(pattern, entry->d_name, 0) == 0 && join_path(path, folder, entry->d_name)) {
      visit(path, data);
    }
  }
  if (listing) closedir(listing);
}

static void note_major(const char *path, void *data) {
  long major = strtol(base_name(path) + strlen("libcudart.so."), NULL, 10);
  if (major > 0 && major < 1000) *(int *)data = (int)major * 1000;
}

/* Any driver of a CUDA major version runs that version's later minor releases. */
static int needed_version(const struct gsb_sandbox *sandbox) {
  char lib[PATH_MAX];
  int needed = 0;
  if (join_path(lib, sandbox->root, "lib")) for_each_file(lib, "libcudart.so.*", note_major, &needed);
  return needed;
}

static void open_companion(const char *path, void *data) {
  (void)data;
  if (!dlopen(path, RTLD_LAZY | RTLD_LOCAL)) log_line("left out %s", dlerror());
}

static void open_companions(void *driver) {
  char folder[PATH_MAX];
  if (!copy_text(folder, sizeof folder, path_of_handle(driver)) || !to_parent(folder)) return;
  for (const char *const *pattern = COMPANIONS; *pattern; pattern++) {
    for_each_file(folder, *pattern, open_companion, NULL);
  }
}

static void reject(struct search *search, enum verdict verdict, const char *detail, int version) {
  static const char *const WORDS[] = {"absent", "unloadable", "a stub", "too old"};
  log_line("passed over a driver that is %s: %s", WORDS[verdict], detail);
  if (verdict < search->verdict || (verdict == search->verdict && version <= search->version)) return;
  search->verdict = verdict;
  search->version = version;
  snprintf(search->detail, sizeof search->detail, "%s", detail);
}

/* Keeps `driver` if it is real and new enough. Asking its version does not touch the GPU. */
static void *judge(struct search *search, void *driver) {
  int version = 0, (*get_version)(int *);
  *(void **)&get_version = dlsym(driver, "cuDriverGetVersion");
  bool real = get_version && get_version(&version) == 0 && version > 0;
  if (real && version >= search->needed) return driver;
  reject(search, real ? TOO_OLD : STUB, path_of_handle(driver), real ? version : 0);
  dlclose(driver);
  return NULL;
}

static void *try_file(struct search *search, const char *name) {
  void *driver = dlopen(name, RTLD_NOW | RTLD_LOCAL);
  if (driver) return judge(search, driver);
  if (strchr(name, '/') && exists(name)) reject(search, UNLOADABLE, dlerror(), 0);
  return NULL;
}

static void *try_folder(struct search *search, const char *folder) {
  char path[PATH_MAX];
  return join_path(path, folder, GSB_CUDA_DRIVER) ? try_file(search, path) : NULL;
}

static void *try_named(struct search *search, const char *name) {
  char path[PATH_MAX];
  struct stat status;
  if (!realpath(name, path) || stat(path, &status) != 0) return NULL;
  return S_ISDIR(status.st_mode) ? try_folder(search, path) : try_file(search, path);
}

/* The dynamic loader stops at the first libcuda.so.1, which may be a stub or a stale one. */
static void *try_other_folders(struct search *search) {
  void *driver = NULL;
  for (const char *list = setting("LD_LIBRARY_PATH"); list && *list && !driver;) {
    char folder[PATH_MAX];
    size_t length = strcspn(list, ":;");
    if (length && length < PATH_MAX) {
      snprintf(folder, sizeof folder, "%.*s", (int)length, list);
      driver = try_folder(search, folder);
    }
    list += length ? length : 1;
  }
  for (const char *const *folder = FOLDERS; *folder && !driver; folder++) {
    driver = try_folder(search, *folder);
  }
  return driver;
}

/* A forward-compatibility driver suits only some GPUs and kernel drivers; cuInit tells. */
static void *try_compat(const struct gsb_sandbox *sandbox, int needed, char *note, size_t size) {
  struct search search = {.needed = needed};
  char folder[PATH_MAX];
  void *driver = join_path(folder, sandbox->root, "lib/compat") ? try_folder(&search, folder) : NULL;
  if (!driver) {
    snprintf(note, size, "%s",
             search.verdict == ABSENT ? ", or add a forward-compatibility driver (cuda_compat)"
                                      : "; the one in lib/compat is too old or cannot be loaded");
    return NULL;
  }
  int (*init)(unsigned);
  *(void **)&init = dlsym(driver, "cuInit");
  open_companions(driver);
  int status = init ? init(0) : -1;
  if (status == 0) return driver;
  snprintf(note, size, "; the one in lib/compat does not work here (cuInit gave %d%s)", status,
           status == 803   ? ": it does not suit this kernel driver"
           : status == 804 ? ": this GPU has no forward compatibility"
                           : "");
  dlclose(driver);
  return NULL;
}

static bool explain(struct gsb_sandbox *sandbox, const struct search *search, const char *note) {
  static const char WAY_OUT[] = "Install NVIDIA's driver, or name it in GPU_SANDBOX_DRIVER.";
  switch (search->verdict) {
    case TOO_OLD:
      return gsb_fail(sandbox,
                      "%s: this driver is for CUDA %d.%d, and the sandbox needs %d.0 or later. "
                      "Upgrade the driver%s.",
                      search->detail, search->version / 1000, search->version % 1000 / 10,
                      search->needed / 1000, note);
    case STUB:
      return gsb_fail(sandbox, "%s: is a stub for linking, not a driver. %s", search->detail, WAY_OUT);
    case UNLOADABLE:
      return gsb_fail(sandbox, "%s. %s", search->detail, WAY_OUT);
    default:
      return gsb_fail(sandbox,
                      GSB_CUDA_DRIVER ": is not on the library path, nor where NixOS, WSL or "
                      "containers keep it. %s", WAY_OUT);
  }
}

/* Every later request for libcuda.so.1 gets the first one loaded, so that must be `driver`. */
static bool publish(struct gsb_sandbox *sandbox, void *driver) {
  void *first = dlopen(GSB_CUDA_DRIVER, RTLD_NOW | RTLD_NOLOAD);
  if (first && first != driver) {
    return gsb_fail(sandbox,
                    "%s: cannot be used, since this process already holds %s. Name the right "
                    "driver in GPU_SANDBOX_DRIVER and load the sandbox before any other CUDA.",
                    path_of_handle(driver), path_of_handle(first));
  }
  log_line("the driver is %s", path_of_handle(driver));
  return dlopen(path_of_handle(driver), RTLD_NOW | RTLD_GLOBAL) || gsb_fail(sandbox, "%s.", dlerror());
}

bool gsb_open_cuda_driver(struct gsb_sandbox *sandbox, bool required) {
  const char *named = setting("GPU_SANDBOX_DRIVER");
  if (named && strcmp(named, "none") == 0) return true;
  struct search search = {.needed = needed_version(sandbox)};
  char note[160] = "";

  void *driver = named ? NULL : try_file(&search, GSB_CUDA_DRIVER);
  if (driver) return publish(sandbox, driver);
  if ((driver = named ? try_named(&search, named) : try_other_folders(&search))) {
    open_companions(driver);
  } else if (search.verdict == TOO_OLD) {
    driver = try_compat(sandbox, search.needed, note, sizeof note);
  }
  if (driver) return publish(sandbox, driver);
  if (named && search.verdict == ABSENT) {
    return gsb_fail(sandbox,
                    "GPU_SANDBOX_DRIVER=%.1024s: is neither " GSB_CUDA_DRIVER " nor a folder that "
                    "holds it. Check the path.", named);
  }
  return (!required && !named) || explain(sandbox, &search, note);
}
