"""Runs one action: `ACTION REQUEST.json`, and for a repository rule a file to list its code in."""

import importlib
import json
import sys
from collections.abc import Sequence
from pathlib import Path

from gpu_sandbox.base import resources
from gpu_sandbox.base.exits import exit_code_of


def main(argv: Sequence[str]) -> int:
    """Return the exit code."""
    return exit_code_of(lambda: _run(*argv))


def _run(action: str, request_file: str, code_list: str = "") -> int:
    with open(request_file, encoding="utf-8", errors="surrogateescape") as stream:
        request = json.load(stream)
    importlib.import_module(f"{__package__}.{action}").run(request)
    if code_list:
        # The rule watches these, so that an upgrade of any of them fetches the repository again.
        ours = [module for name, module in sys.modules.items() if name.startswith("gpu_sandbox")]
        files = [*(str(module.__file__) for module in ours), *map(str, resources.LOADED_FILES)]
        Path(code_list).write_text("\n".join(files), encoding="utf-8", errors="surrogateescape")
    return 0
