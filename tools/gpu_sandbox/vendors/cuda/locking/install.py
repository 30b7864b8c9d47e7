"""The command that installs the user's packages without the wheels that the sandbox replaces."""

import re
import shlex

from gpu_sandbox.base.text import read_text
from gpu_sandbox.packages.requirements import lock_reader, read_uv_lock
from gpu_sandbox.vendors.cuda.locking.catalog import recipe
from gpu_sandbox.vendors.cuda.locking.request import Request
from gpu_sandbox.vendors.cuda.locking.selection import Selection

_INDEX_OPTION = re.compile(r"^\s*(-[if]|--(?:extra-)?index-url|--find-links)[ =]+(\S+)", re.M)


def install_command(request: Request, selection: Selection, *, has_pip: bool) -> str:
    """A line for a shell, or nothing if the user named no package that is left to install."""
    if not request.names_frameworks:
        return ""
    resolved = (each for name, each in selection.components.items() if name not in recipe().fixed)
    replaced = {recipe().toolkit, *(package.name for packages in resolved for package in packages)}
    if request.file and lock_reader(request.file) is read_uv_lock:
        words = ["uv", "sync", "--project", str(request.file.absolute().parent)]
        skipped = sorted(replaced & selection.packages.keys())
        return shlex.join([*words, *(f"--no-install-package={name}" for name in skipped)])
    kept = [each.requirement for name, each in selection.packages.items() if name not in replaced]
    pip = ["pip"] if has_pip else ["uv", "pip"]
    text = read_text(selection.resolver.file) if selection.resolver.file else ""
    options = [word for match in _INDEX_OPTION.findall(text) for word in match]
    return shlex.join([*pip, "install", "--no-deps", *options, *sorted(kept)]) if kept else ""
