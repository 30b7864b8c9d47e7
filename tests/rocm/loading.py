"""Loads libraries of a sandbox in a child process, with a decoy of each on the search path."""

import re
from pathlib import Path

from tests.support import compile_c, run, shared_library

_PROGRAM = r"""
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static void *(*open_library)(const char *, int) = dlopen;

static void *function(const char *library, const char *name) {
  void *handle = open_library(library, RTLD_NOW), *found = handle ? dlsym(handle, name) : NULL;
  if (!found) exit(printf("%%s\n", dlerror()));
  return found;
}

int main(int argc, char **argv) {
  if (argc > 1) open_library = function(argv[1], "zmlxrocm_dlopen");
  %s
  FILE *maps = fopen("/proc/self/maps", "r");
  for (int c; (c = getc(maps)) != EOF;) putchar(c);
}
"""


def make_decoys(sandbox, folder):
    for library in (sandbox / "lib").glob("*.so*"):
        shared_library(folder / library.name)
    return folder


def load(scratch, statements, *arguments, search, loader=None):
    """Run C `statements`. Returns the first line printed, and the libraries that were mapped."""
    program = compile_c(scratch / "probe", _PROGRAM % statements, "-ldl")
    env = {"LD_LIBRARY_PATH": ":".join(map(str, search))}
    output = run(*filter(None, [loader]), program, *arguments, env=env, cwd="/").stdout
    mapped = set(re.findall(r" (/.*\.so[.\d]*)$", output, re.MULTILINE))
    return output.partition("\n")[0], {Path(path) for path in mapped}
