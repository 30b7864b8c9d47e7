"""What `gpu-sandbox run` starts: the sandbox's launcher, or the command where there is none."""

import contextlib
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.launch import environment
from gpu_sandbox.spec.components import Runtime
from gpu_sandbox.spec.policy import default_seal, own_paths, plugin_tools

_NOT_RUNNABLE, _NOT_FOUND = 126, 127  # As shells report them.
_HOOK = "/gpu_sandbox/clients/startup"


def prepare(
    root: Path, runtime: Runtime, command: Sequence[str], seal: str | None, trace: str | None
) -> tuple[list[str], dict[str, str]]:
    """The arguments and the environment to execute."""
    environ, launcher = _callers_environment(), root / own_paths(runtime)["launcher"]
    if os.path.lexists(launcher):
        _check_executable(launcher)
        if not _is_audited(root, seal, environ):
            _reject_python_that_ignores_pythonpath(command)
        options = {"--seal": seal, "--trace": trace}
        flags = [f"{flag}={value}" for flag, value in options.items() if value is not None]
        return [str(launcher), *flags, "--", *command], environ
    if trace is not None or (seal or environ.get("GPU_SANDBOX_SEAL")) == "process":
        wanted = "the process seal" if trace is None else "--trace"
        raise GpuSandboxError(
            root,
            f"has no {launcher.relative_to(root)}, which {wanted} needs",
            "Build the sandbox again with this release, or run it with `--seal plugin` alone.",
        )
    _reject_python_that_ignores_pythonpath(command)
    for tool in plugin_tools(runtime):
        _check_executable(root / tool)
    return list(command), _without_launcher(root, runtime, environ)


def explain_failure(program: str, error: Exception) -> tuple[GpuSandboxError, int]:
    """Why `program` could not be executed, and the exit code for that."""
    remedy = "Name a program after --, such as `python script.py`."
    if not isinstance(error, FileNotFoundError | ValueError):
        return GpuSandboxError(program, "is not an executable program", remedy), _NOT_RUNNABLE
    if not shutil.which(program):
        return GpuSandboxError(program, "there is no such command", remedy), _NOT_FOUND
    remedy = "Check its #! line, and that it has no Windows line ends (CRLF)."
    cause = "the interpreter that it names does not exist"
    return GpuSandboxError(program, cause, remedy), _NOT_RUNNABLE


def _is_audited(root: Path, seal: str | None, environ: dict[str, str]) -> bool:
    """Whether the launcher will use its audit library, as `launcher/prepare.c` decides."""
    glibc = re.findall(r"\d+", os.confstr("CS_GNU_LIBC_VERSION") or "")
    if [*map(int, glibc)] >= [2, 35]:
        return True
    return "process" in ([seal] if seal else [environ.get("GPU_SANDBOX_SEAL"), default_seal(root)])


def _check_executable(path: Path) -> None:
    if path.exists() and not os.access(path, os.X_OK):
        remedy = "Run `chmod +x` on the sandbox's programs, and keep it off noexec file systems."
        raise GpuSandboxError(path, "is not executable", remedy)


def _callers_environment() -> dict[str, str]:
    """Under the C locale Python sets LC_CTYPE as it starts. The kernel has what it was given."""
    environ = dict(os.environ)
    with contextlib.suppress(OSError):
        entries = os.fsdecode(Path("/proc/self/environ").read_bytes()).split("\0")
        environ.pop("LC_CTYPE", None)
        for name, _, value in (entry.partition("=") for entry in entries):
            if name == "LC_CTYPE":
                environ[name] = value
    return environ


def _without_launcher(root: Path, runtime: Runtime, environ: dict[str, str]) -> dict[str, str]:
    """The plugin seal, for sandboxes from release 0.1 and hand-made ones."""
    hook = str(Path(__file__).absolute().parents[2]) + _HOOK
    if os.pathsep in hook:
        raise GpuSandboxError(
            hook, "has a colon, so cannot be on PYTHONPATH", "Install gpu-sandbox elsewhere."
        )
    environ = environment.without_outer_values(runtime, environ)
    audit = own_paths(runtime)["audit"]
    for name, first, outer in (("PYTHONPATH", [hook], _HOOK), ("LD_AUDIT", [], audit)):
        entries = before.split(":") if (before := environ.pop(name, "")) else []
        if entries := first + [entry for entry in entries if not entry.endswith(outer)]:
            environ[name] = ":".join(entries)
    environ.pop("GPU_SANDBOX_SEAL", None)
    changes = environment.changes(runtime, root, environ)
    return {**environ, **changes, "GPU_SANDBOX_DIR": str(root)}


def _reject_python_that_ignores_pythonpath(command: Sequence[str]) -> None:
    """With no audit library to notice, such a Python would use pip's CUDA in silence."""
    if not re.fullmatch(r"python[0-9.]*t?", os.path.basename(command[0])):
        return
    words = iter(command[1:])
    for word in words:
        flags = re.match("-([^cmWX-]*)(.?)(.*)", word)
        if not flags or word in ("-", "--"):
            return
        if flag := re.search("[EIS]", flags[1]):
            raise GpuSandboxError(
                command[0],
                f"-{flag[0]} skips the start-up hook, so JAX would not use the sandbox",
                "Leave that flag out, or call gpu_sandbox.activate in the script.",
            )
        if flags[2] in ("c", "m"):
            return
        if flags[2] in ("W", "X") and not flags[3]:
            next(words, None)
