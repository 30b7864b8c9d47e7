"""Unpacks the packages that the tools import. It runs before they are there."""

import compileall
import py_compile
from pathlib import Path

from gpu_sandbox.actions import Request
from gpu_sandbox.packages import archive


def run(request: Request) -> None:
    site = Path(request["into"])
    for wheel in request["wheels"]:
        for member in archive.members(Path(wheel)):
            archive.extract(member, site / member.name)
    # Actions cannot write bytecode. Checked by hash, it is the same in every checkout.
    mode = py_compile.PycInvalidationMode.UNCHECKED_HASH
    compileall.compile_dir(site, quiet=2, invalidation_mode=mode)
