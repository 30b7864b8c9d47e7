"""`gpu_sandbox.activate`: uses a sandbox from inside a Python that is already running."""

import os
from importlib.machinery import ModuleSpec

from gpu_sandbox.base.errors import GpuSandboxError, warn
from gpu_sandbox.clients import import_hooks, jax, pytorch
from gpu_sandbox.clients.redirect import Redirect
from gpu_sandbox.launch import environment, linked, loading
from gpu_sandbox.launch.locate import locate
from gpu_sandbox.model import manifest
from gpu_sandbox.spec.components import Runtime


def activate(directory: str | os.PathLike[str]) -> None:
    """See `gpu_sandbox.activate`."""
    root, runtime = locate(directory)
    if active := loading.Session.active:
        if active.root != root:
            cause = f"cannot be used, since {active.root} is already active"
            raise GpuSandboxError(root, cause, "Use one sandbox in each process.")
        return
    session = loading.Session(root)
    jax_hooks = jax.Hooks(session) if session.plugin.exists() else None
    session.refuse_conflicts()
    os.environ.update(
        environment.changes(runtime.name, root, os.environ), GPU_SANDBOX_DIR=str(root)
    )
    loading.Session.active = session
    if jax_hooks:
        jax_hooks.install()
    _serve_other_libraries(session, runtime)


def _serve_other_libraries(session: loading.Session, runtime: Runtime) -> None:
    """Under the process seal a missing library is an error. Under the plugin's it is the host's."""

    def is_member(name: str) -> bool:
        owner = runtime.owner(name)
        return owner is not None and not owner.shared_with_process

    bundled = set(filter(is_member, loading.libraries(session.root)))
    has_manifest = (session.root / manifest.NAME).exists()
    strict = has_manifest and getattr(manifest.read(session.root), "seal", "") == "process"
    redirect = Redirect(session, is_member if strict else bundled.__contains__)

    def prepare_pytorch(spec: ModuleSpec) -> None:
        files = pytorch.libraries(spec)
        seen: set[str] = set()
        missing = {
            name for file in files for name in linked.needed(file, is_member, seen)
        } - bundled
        if strict or not missing:
            for file in files:
                redirect.prepare(file)
            return
        # A sandbox that was not made for this PyTorch may have libraries that are too old for it.
        redirect.stop()
        warn(
            f"{session.root} lacks {', '.join(sorted(missing))}, so PyTorch uses its own CUDA. "
            "To seal it, make the sandbox from `gpu-sandbox lock --for torch==VERSION`."
        )

    import_hooks.before_import(pytorch.PACKAGE, prepare_pytorch)
