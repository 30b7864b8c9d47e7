/* Stays as the parent of a traced command, and writes the trace when that ends. */
#include "launcher.h"

#include <sys/prctl.h>
#include <sys/wait.h>

/* Passes on each signal that the child has not had itself, until it ends. */
static int follow(pid_t child, const sigset_t *signals, int witness) {
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    int number = sigwaitinfo(signals, NULL);
    if (number > 0 && number != SIGCHLD && !witness_had(witness, number)) kill(child, number);
  }
  return status;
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

bool start_trace(struct sandbox *sandbox, const char *file, struct marks *marks) {
  struct problem *problem = &sandbox->problem;
  void *lines = NULL, *earlier = NULL;
  const char *outer = setting(TRACE_VARIABLE);
  if (outer && exists(outer)) {
    fail(problem, file, "cannot be written, since this command is being traced already");
    return advise(problem, "Take out one of the two --trace flags.");
  }
  if (!add_audit_library(sandbox, TRACER)) return false;
  if (!merge_trace(sandbox, file, &earlier)) return false; /* Before the long run, if at all. */

  /* A shell must see its job stop, so the terminal's signals for that keep their effect. */
  sigset_t held, before;
  sigfillset(&held);
  sigdelset(&held, SIGTSTP);
  sigdelset(&held, SIGTTIN);
  sigdelset(&held, SIGTTOU);
  /* Were SIGCHLD ignored, there would be no exit status to wait for. */
  void (*on_child)(int) = signal(SIGCHLD, SIG_DFL);
  sigprocmask(SIG_BLOCK, &held, &before);
  if (!create_marks(sandbox, marks)) return false;
  int witness = start_witness();
  pid_t child = witness < 0 ? -1 : fork();
  if (child < 0) {
    fail(problem, "", "the command cannot be started: %s", strerror(errno));
    remove_marks(marks);
    return advise(problem, "Raise the limits on processes and open files.");
  }
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL); /* SIGKILL cannot be passed on in any other way. */
    signal(SIGCHLD, on_child);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return set_variable(sandbox, TRACE_VARIABLE, marks->path);
  }

  int status = follow(child, &held, witness);
  remove_marks(marks);
  bool complete = read_marks(marks, &lines);
  if (!complete) add_line(&lines, INCOMPLETE_MARK);
  if (!merge_trace(sandbox, file, &lines)) return false;
  if (complete) exit_as(status, &before);
  fail(problem, file,
       "lacks some files, so `trim` will refuse it: a process could not be traced, or a file has a "
       "line break in its name");
  return advise(problem, "Delete it, and trace again.");
}
