"""Starts a Bazel action: `python -I -S launch.py IMPORT_ROOTS ACTION REQUEST.json`."""

import gc
import os
import sys

if sys.version_info < (3, 10):  # noqa: UP036
    sys.exit(f"{sys.executable} is too old. Give the toolchain Python 3.10 or later.")

# Most of a short action is imports, which leave no garbage to look for.
gc.set_threshold(100_000)

# Not the real path: in Bazel's sandbox, only the links beside this file are declared inputs.
sys.path[:0] = [os.path.dirname(__file__), *filter(None, sys.argv[1].split(":"))]

from gpu_sandbox.actions.main import main  # noqa: E402

sys.exit(main(sys.argv[2:]))
