"""Runs one job, as `python -m scripts.gpu_jobs MODULE.FUNCTION [SANDBOX_TO_ACTIVATE]`.

It prints JSON: what the job returned, and every file that it and its child processes have mapped.
"""

import contextlib
import importlib
import json
import os
import sys
from pathlib import Path


def mapped_files() -> list[str]:
    lines = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):  # It has ended meanwhile.
            if os.getsid(int(process.name)) == os.getsid(0):
                lines += (process / "maps").read_text().splitlines()
    return sorted({line[line.index("/") :] for line in lines if "/" in line})


if __name__ == "__main__":
    if sys.argv[2:]:
        sys.path.append(str(Path(__file__).resolve().parents[2] / "tools"))
        importlib.import_module("gpu_sandbox").activate(sys.argv[2])
    module, function = sys.argv[1].split(".")
    result = getattr(importlib.import_module(f"scripts.gpu_jobs.{module}"), function)()
    print("\nREPORT", json.dumps({"result": result, "mapped": mapped_files()}))
