"""Checks a lock of Debian packages, and prints its packages."""

import dataclasses
import json
from pathlib import Path

from gpu_sandbox.cli.actions import Request
from gpu_sandbox.packages import deb_lock


def run(request: Request) -> None:
    print(json.dumps(dataclasses.asdict(deb_lock.read(Path(request["path"])))["packages"]))
