/* Records which of the sandbox's files are opened while a command runs. inotify sees libraries,
 * tools and data alike, and needs nothing of the command. */
#include "launcher.h"

#include <ftw.h>
#include <poll.h>
#include <signal.h>
#include <sys/inotify.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

/* Each folder is watched, and each file that is a link, since it is opened in another folder. */
static struct watch {
  struct watch *next;
  int number;
  char path[]; /* In the sandbox; empty for its top. */
} *watches;
static int notifier; /* Static because nftw passes no argument to its callback. */
static size_t root_length;

static int add_watch(const char *path, const struct stat *status, int type, struct FTW *where) {
  struct stat link;
  (void)status;
  if (type != FTW_D && (type != FTW_F || lstat(path, &link) != 0 || !S_ISLNK(link.st_mode))) {
    return 0;
  }
  const char *relative = where->level ? path + root_length + 1 : "";
  struct watch *watch = malloc(sizeof *watch + strlen(relative) + 1);
  if (!watch || (watch->number = inotify_add_watch(notifier, path, IN_OPEN)) < 0) return -1;
  strcpy(watch->path, relative);
  watch->next = watches;
  watches = watch;
  return 0;
}

/* False if the trace would be incomplete. */
static bool record(const struct inotify_event *event, void **paths) {
  char path[PATH_MAX];
  if (event->mask != IN_OPEN) return !(event->mask & IN_Q_OVERFLOW);
  for (const struct watch *watch = watches; watch; watch = watch->next) {
    if (watch->number != event->wd) continue;
    snprintf(path, sizeof path, "%s%s%s", watch->path, watch->path[0] && event->len ? "/" : "",
             event->len ? event->name : "");
    if (strpbrk(path, "\r\n") || !add_path(paths, path)) return false;
  }
  return true;
}

static bool read_events(void **paths) {
  static _Alignas(struct inotify_event) char events[1 << 16];
  bool complete = true;
  for (ssize_t size; (size = read(notifier, events, sizeof events)) > 0;) {
    for (const char *at = events; at < events + size;) {
      const struct inotify_event *event = (const struct inotify_event *)at;
      complete &= record(event, paths);
      at += sizeof *event + event->len;
    }
  }
  return complete;
}

/* Passes signals on until the child ends. The terminal sends its own to the child too. */
static bool follow(pid_t child, int signals, void **paths, int *status) {
  struct pollfd sources[] = {{.fd = notifier, .events = POLLIN}, {.fd = signals, .events = POLLIN}};
  struct signalfd_siginfo got;
  bool complete = true;
  while (waitpid(child, status, WNOHANG) == 0) {
    poll(sources, 2, -1);
    complete &= read_events(paths);
    if (read(signals, &got, sizeof got) > 0 && got.ssi_signo != SIGCHLD &&
        got.ssi_code != SI_KERNEL) {
      kill(child, (int)got.ssi_signo);
    }
  }
  return read_events(paths) && complete;
}

static void exit_as(int status, const sigset_t *mask) {
  if (WIFSIGNALED(status)) {
    prctl(PR_SET_DUMPABLE, 0); /* The core file is the command's. */
    signal(WTERMSIG(status), SIG_DFL);
    sigprocmask(SIG_SETMASK, mask, NULL);
    raise(WTERMSIG(status));
  }
  exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

bool start_trace(struct sandbox *sandbox, const char *file) {
  static const int PASSED_ON[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
  enum { OPEN_FOLDERS = 16 };
  void *paths = NULL, *earlier = NULL;
  if (!merge_trace(sandbox, file, &earlier)) {
    return false; /* Fails before the long run, if at all. */
  }
  root_length = strlen(sandbox->root);
  notifier = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
  if (notifier < 0 || nftw(sandbox->root, add_watch, OPEN_FOLDERS, 0) != 0) {
    return fail(sandbox, "%s: cannot be traced: %s. Raise the limits in /proc/sys/fs/inotify.",
                sandbox->root, strerror(errno));
  }

  sigset_t held, before;
  sigemptyset(&held);
  for (size_t i = 0; i < sizeof PASSED_ON / sizeof *PASSED_ON; i++) sigaddset(&held, PASSED_ON[i]);
  signal(SIGCHLD, SIG_DFL); /* Were it ignored, there would be no exit status to wait for. */
  sigprocmask(SIG_BLOCK, &held, &before);
  int status = 0, signals = signalfd(-1, &held, SFD_NONBLOCK | SFD_CLOEXEC);
  pid_t child = signals < 0 ? -1 : fork();
  if (child < 0) return fail(sandbox, "the command cannot be started: %s.", strerror(errno));
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL); /* SIGKILL cannot be passed on in any other way. */
    return sigprocmask(SIG_SETMASK, &before, NULL) == 0;
  }

  bool complete = follow(child, signals, &paths, &status);
  if (!merge_trace(sandbox, file, &paths)) return false;
  if (complete) exit_as(status, &before);
  return fail(sandbox,
              "%s: lacks some files, which were opened too fast or have a line break in their "
              "name. Run the command again to add to it.",
              file);
}
