"""The environment that points a runtime at a sandbox. `core/environment.c` sets the same."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.spec.components import Runtime, Variable

MAX_FLAG_FILE_BYTES = 1 << 16
_BLANKS = " \t\r\n"
# XLA stops reading at the first word with no dash, such as a comment.
_FLAGS_THAT_XLA_READS = re.compile(
    r"""(\s*-[^=\s]*(="(\\.|[^"\\])*"|='[^']*'|=(?!["'])\S*|(?!\S)))*""", re.ASCII | re.DOTALL
)


def changes(
    runtime: Runtime, root: Path, environ: Mapping[str, str], seal: str = "plugin"
) -> dict[str, str]:
    """The values to lay over `environ` for the sandbox at the absolute path `root`."""
    values = {}
    for each in runtime.variables:
        needed = each.when or each.path
        if each.seal in ("", seal) and (not needed or any(root.glob(needed))):
            value = str(root / each.path)
            values[each.name] = _with_flag(each, value, environ) if each.flag else value
    return values


def without_outer_values(runtime: Runtime, environ: Mapping[str, str]) -> dict[str, str]:
    """`environ` without the variables that point at the sandbox of an outer `run`."""
    outer = environ.get("GPU_SANDBOX_DIR")
    set_by_it = {(v.name, str(Path(outer, v.path))) for v in runtime.variables} if outer else set()
    return {name: value for name, value in environ.items() if (name, value) not in set_by_it}


def _with_flag(variable: Variable, value: str, environ: Mapping[str, str]) -> str:
    """The user's flags and then the sandbox's, since the last of a name wins."""
    if any(blank in value for blank in _BLANKS):
        value = '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'
    flag = f"{variable.flag}={value}"
    before = _users_flags(variable.name, environ.get(variable.name, ""))
    match = _FLAGS_THAT_XLA_READS.match(before)
    read = match[0] if match else ""
    parts = read, "" if read.endswith(flag) else flag, before[len(read) :].lstrip(_BLANKS)
    return " ".join(filter(None, parts))


def _users_flags(name: str, value: str) -> str:
    """XLA takes a value that does not start with a dash for a file of flags."""
    if value.lstrip(_BLANKS)[:1] in ("", "-"):
        return value.strip(_BLANKS)
    try:
        with open(value, "rb") as stream:
            text = stream.read(MAX_FLAG_FILE_BYTES + 1)
        flags = os.fsdecode(text.removeprefix(b"\xef\xbb\xbf")).strip(_BLANKS)
        if len(text) <= MAX_FLAG_FILE_BYTES and "\0" not in flags and flags[:1] in ("", "-"):
            return flags
    except OSError:
        pass
    raise GpuSandboxError(
        name,
        "is neither flags nor a UTF-8 file of flags of at most 64 KiB",
        "Start each flag with two dashes.",
    )
