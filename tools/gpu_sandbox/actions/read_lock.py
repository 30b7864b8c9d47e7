"""Checks a user's lock and prints it, so that Starlark only ever sees a good one."""

from pathlib import Path

from gpu_sandbox.actions import Request
from gpu_sandbox.spec.locks import find_lock


def run(request: Request) -> None:
    print(find_lock(Path(request["path"])).to_bytes().decode())
