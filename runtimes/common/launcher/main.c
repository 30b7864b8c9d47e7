/* bin/gpu-sandbox-run: runs a command sealed in the sandbox that holds this program. */
#include "launcher.h"

#include <getopt.h>
#include <sys/auxv.h>

enum { BAD_USAGE = 2, MAX_LINKS = 40 };
static const char USAGE[] =
    "usage: gpu-sandbox-run [--seal plugin|process] [--trace FILE] -- COMMAND ...\n"
    "\n"
    "Runs a command with the GPU libraries of this sandbox.\n"
    "\n"
    "  --seal process  seal every load in the command and its children (the usual default)\n"
    "  --seal plugin   seal only the PJRT plugin and all that it loads\n"
    "  --trace FILE    add the sandbox's files that the command uses to FILE\n";

static int reject_usage(const char *problem) {
  if (problem) warn_once("%s.", problem);
  fputs(USAGE, stderr);
  return BAD_USAGE;
}

/* Follows one link at a time: in a runfiles tree each file is a link to a different place. */
static bool find_programs(struct sandbox *sandbox) {
  char path[PATH_MAX], folder[PATH_MAX], next[PATH_MAX];
  const char *started = (const char *)getauxval(AT_EXECFN);
  bool going = started && (started[0] == '/' ? copy_text(path, sizeof path, started)
                                             : join_path(path, ".", started));
  for (int links = 0; going && links < MAX_LINKS; links++) {
    folder_of(folder, path);
    if (join_path(next, folder, "..") && runtime_in(next) && realpath(next, sandbox->programs)) {
      return true;
    }
    ssize_t length = readlink(path, next, sizeof next - 1);
    if (length < 0) break;
    next[length] = '\0';
    going = next[0] == '/' ? copy_text(path, sizeof path, next) : join_path(path, folder, next);
  }
  fail(&sandbox->problem, started ? started : "the launcher",
       "is not in a sandbox: there is no shim in ../lib");
  return advise(&sandbox->problem,
                "Run the launcher in the sandbox's bin folder, or a symbolic link to it.");
}

/* For the audit library: + and the driver's path, - and what is wrong, or 0 for no choice. */
static int print_driver(struct sandbox *sandbox) {
  struct driver driver;
  int answer = dup(STDOUT_FILENO);
  dup2(STDERR_FILENO, STDOUT_FILENO); /* NVIDIA's stubs print. */
  if (!choose_driver(sandbox, &driver) && !driver.is_absent) {
    dprintf(answer, "-%s", describe(&sandbox->problem));
  } else {
    dprintf(answer, driver.handle ? "+%s" : "0",
            driver.handle ? path_of_handle(driver.handle) : "");
  }
  _exit(0);
}

__attribute__((used)) int main(int argc, char **argv) {
  /* --sandbox and --print-driver are private to this project. */
  static const struct option OPTIONS[] = {
      {"seal", required_argument, NULL, 's'},   {"trace", required_argument, NULL, 't'},
      {"help", no_argument, NULL, 'h'},         {"sandbox", required_argument, NULL, 'b'},
      {"print-driver", no_argument, NULL, 'd'}, {NULL, 0, NULL, 0}};
  static struct sandbox sandbox;
  static struct marks marks;
  const char *seal = NULL, *trace = NULL, *root = sandbox.programs;
  bool prints_driver = false;
  for (int option; (option = getopt_long(argc, argv, "+h", OPTIONS, NULL)) != -1;) {
    if (option == 's') seal = optarg;
    if (option == 't') trace = optarg;
    if (option == 'b') root = optarg;
    if (option == 'd') prints_driver = true;
    if (option == 'h') return fputs(USAGE, stdout) < 0;
    if (option == '?') return reject_usage(NULL);
  }
  if (seal && strcmp(seal, "plugin") != 0 && !seals_process(seal)) {
    return reject_usage("--seal must be plugin or process");
  }
  if (trace && !trace[0]) return reject_usage("--trace must name a file");
  if (optind == argc && !prints_driver) return reject_usage("name a command after --");

  if (find_programs(&sandbox) && copy_text(sandbox.root, PATH_MAX, root) &&
      read_sandbox(&sandbox)) {
    if (prints_driver) return print_driver(&sandbox);
    if (!seal) seal = default_seal(&sandbox.policy);
    if (seal_environment(&sandbox, seal) && (!trace || start_trace(&sandbox, trace, &marks))) {
      return run_command(&sandbox.policy, argv + optind, seal, marks.table);
    }
  }
  tell_once(&sandbox.problem);
  return EXIT_FAILURE;
}
