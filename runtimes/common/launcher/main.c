/* bin/gpu-sandbox-run: runs a command sealed in the sandbox that holds this program. */
#include "launcher.h"

#include <getopt.h>

enum { BAD_USAGE = 2 };
static const char USAGE[] =
    "usage: gpu-sandbox-run [--seal plugin|process] [--trace FILE] -- COMMAND ...\n"
    "\n"
    "Runs a command with the GPU libraries of this sandbox.\n"
    "\n"
    "  --seal plugin   seal the PJRT plugin and all that it loads\n"
    "  --seal process  seal every load in the command and its children\n"
    "  --trace FILE    add the sandbox's files that the command opens to FILE\n";

static int reject_usage(const char *problem) {
  if (problem) warn_once("%s", problem);
  fputs(USAGE, stderr);
  return BAD_USAGE;
}

__attribute__((used)) int main(int argc, char **argv) {
  static const struct option OPTIONS[] = {{"seal", required_argument, NULL, 's'},
                                          {"trace", required_argument, NULL, 't'},
                                          {"help", no_argument, NULL, 'h'},
                                          {NULL, 0, NULL, 0}};
  static char error[REASON_SIZE];
  static struct sandbox sandbox = {.error = error, .error_size = sizeof error};
  const char *seal = NULL, *trace = NULL;
  for (int option; (option = getopt_long(argc, argv, "+h", OPTIONS, NULL)) != -1;) {
    if (option == 's') {
      seal = optarg;
    } else if (option == 't') {
      trace = optarg;
    } else if (option == 'h') {
      return fputs(USAGE, stdout) < 0;
    } else {
      return reject_usage(NULL);
    }
  }
  if (seal && strcmp(seal, "plugin") != 0 && strcmp(seal, "process") != 0) {
    return reject_usage("--seal must be plugin or process");
  }
  if (trace && !trace[0]) return reject_usage("--trace must name a file");
  if (optind == argc) return reject_usage("name a command after --");

  if (find_own_sandbox(&sandbox)) {
    if (!seal) seal = default_seal(&sandbox.policy);
    if (prepare_environment(&sandbox, seal) && (!trace || start_trace(&sandbox, trace))) {
      return run_command(&sandbox.policy, argv + optind, strcmp(seal, "process") == 0);
    }
  }
  write_line(STDERR_FILENO, error, "");
  return EXIT_FAILURE;
}
