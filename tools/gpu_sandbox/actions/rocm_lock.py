"""Checks a lock of Debian packages, and prints its packages."""

import dataclasses
from pathlib import Path

from gpu_sandbox.actions import Request, reply
from gpu_sandbox.packages import deb_lock


def run(request: Request) -> None:
    reply(dataclasses.asdict(deb_lock.read(Path(request["path"])))["packages"])
