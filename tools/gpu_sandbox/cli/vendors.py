"""Joins the vendor-neutral verification with the checks of a sandbox's own vendor."""

import importlib
from collections.abc import Sequence
from pathlib import Path

from gpu_sandbox.model.contents import Sandbox
from gpu_sandbox.verify.report import Report, verify


def verify_directory(
    directory: Path, allowed: Sequence[str] = (), *, hashes: bool = False
) -> Report:
    """Verify a sandbox. Its vendor's `checks` module has `check(sandbox)` and `needs(sandbox)`."""
    sandbox = Sandbox(directory, allowed)
    vendor = importlib.import_module(f"gpu_sandbox.vendors.{sandbox.runtime.name}.checks")
    return verify(sandbox, vendor.check(sandbox), vendor.needs(sandbox), hashes=hashes)
