"""What a Python under a sandbox's launcher does when it imports JAX.

A sandbox's start-up hook calls this in whichever release of the package is installed, so keep the
module's name and `serve_jax`.
"""

import os
import sys
from pathlib import Path

from gpu_sandbox.clients import import_hooks, jax, pytorch
from gpu_sandbox.clients.redirect import Redirect
from gpu_sandbox.launch import loading


def serve_jax(directory: str) -> None:
    """Give JAX and its extensions the sandbox, unless the script has activated one itself."""
    if loading.Session.active:
        return
    session = loading.Session(Path(directory))
    if not session.plugin.exists():
        return
    jax.Hooks(session).install()
    loading.Session.active = session
    # Under the plugin seal PyTorch keeps its own CUDA: this one may be too old for it.
    if os.environ.get("GPU_SANDBOX_SEAL") != "process" and pytorch.PACKAGE not in sys.modules:
        redirect = Redirect(session, set(loading.libraries(session.root)).__contains__)
        import_hooks.before_import(pytorch.PACKAGE, lambda _: redirect.stop())
