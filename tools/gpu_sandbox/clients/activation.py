"""`gpu_sandbox.activate`: uses a sandbox from inside a Python that is already running."""

import functools
import os
import subprocess
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path

from gpu_sandbox.base.errors import GpuSandboxError, from_os_error, warn
from gpu_sandbox.clients import import_hooks, jax, pytorch
from gpu_sandbox.clients.redirect import Redirect
from gpu_sandbox.launch import environment, linked, loading
from gpu_sandbox.launch.locate import locate
from gpu_sandbox.model import manifest
from gpu_sandbox.spec.components import Runtime
from gpu_sandbox.spec.policy import own_paths

_PRINT_ENVIRONMENT = "import os; os.write(1, b'\\0'.join(map(b'='.join, os.environb.items())))"


def activate(directory: str | os.PathLike[str]) -> None:
    """See `gpu_sandbox.activate`."""
    root, runtime = locate(directory)
    outer = (
        os.environ.get("GPU_SANDBOX_DIR")
        if os.environ.get("GPU_SANDBOX_SEAL") == "process"
        else None
    )
    active = loading.Session.active.root if loading.Session.active else Path(outer or root)
    if active != root:
        cause = f"cannot be used, since {active} is already active"
        raise GpuSandboxError(root, cause, "Use one sandbox in each process.")
    if loading.Session.active:
        return
    session = loading.Session(root)
    jax_hooks = jax.Hooks(session) if session.plugin.exists() else None
    session.refuse_conflicts()
    seals_process = (root / manifest.NAME).exists() and manifest.read(root).seal == "process"
    launcher = root / own_paths(runtime)["launcher"]
    if seals_process and launcher.exists():
        os.environ.update(_environment_under(launcher))
    else:
        changes = environment.changes(runtime, root, os.environ)
        os.environ.update(changes, GPU_SANDBOX_DIR=str(root))

    loading.Session.active = session
    if jax_hooks:
        jax_hooks.install()
    # Under the process seal a missing library is an error. Under the plugin's it is the host's.
    bundled = set(filter(runtime.is_sealed, loading.libraries(root)))
    redirect = Redirect(session, runtime.is_sealed if seals_process else bundled.__contains__)
    prepare = functools.partial(_prepare_pytorch, root, runtime, redirect)
    import_hooks.before_import(pytorch.PACKAGE, prepare)


def _environment_under(launcher: Path) -> dict[str, str]:
    """The launcher's variables, which also seal the child processes that frameworks start."""
    command = [str(launcher), "--", sys.executable, "-I", "-S", "-c", _PRINT_ENVIRONMENT]
    try:
        done = subprocess.run(command, capture_output=True)
    except OSError as error:
        raise from_os_error(error, launcher) from error
    if done.returncode:
        raise GpuSandboxError(launcher, "failed", os.fsdecode(done.stderr).strip())
    return dict(entry.split("=", 1) for entry in os.fsdecode(done.stdout).split("\0"))


def _prepare_pytorch(root: Path, runtime: Runtime, redirect: Redirect, spec: ModuleSpec) -> None:
    """A sandbox that lacks one of PyTorch's libraries may have others that are too old for it."""
    files, seen = pytorch.libraries(spec), set[str]()
    needed = {name for file in files for name in linked.needed(file, runtime.is_sealed, seen)}
    if missing := sorted(name for name in needed if not redirect.covers(name)):
        redirect.stop()
        warn(
            f"{root} lacks {', '.join(missing)}, so PyTorch uses its own CUDA. To seal it, make "
            "the sandbox from `gpu-sandbox lock --for torch==VERSION`."
        )
    for file in files:
        redirect.prepare(file)
