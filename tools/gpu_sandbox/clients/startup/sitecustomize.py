"""Started by every Python under a sandbox's launcher, which puts this folder on PYTHONPATH.

It waits for JAX to be imported, so other programs pay nothing, and hands over to the sitecustomize
that it hides. The interpreter may be any Python, even 2, hence the type comments; it need not
have gpu_sandbox.
"""

import os
import sys

_HERE = os.path.dirname(os.path.abspath(__file__))


def _import_bundled_package():
    # type: () -> None
    """Import the gpu_sandbox that this file is in. Its parent on sys.path would expose more."""
    import importlib.util

    package = os.path.dirname(os.path.dirname(_HERE))
    spec = importlib.util.spec_from_file_location("gpu_sandbox", package + "/__init__.py")
    assert spec and spec.loader
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])


def _serve_jax(directory):
    # type: (str) -> None
    import importlib.util

    setting, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        if not importlib.util.find_spec("gpu_sandbox"):
            _import_bundled_package()
        launched = importlib.import_module("gpu_sandbox.clients.launched")
    finally:
        sys.dont_write_bytecode = setting
    launched.serve_jax(directory)


class _WaitForJax:
    """A finder that finds nothing. It stays on sys.meta_path, which is being walked as it acts."""

    waiting = True

    def find_spec(self, name, path=None, target=None):
        # type: (str, object, object) -> None
        directory = os.environ.get("GPU_SANDBOX_DIR")
        if name in ("jax", "jaxlib") and self.waiting and directory:
            _serve_jax(directory)
            self.waiting = False


def _remove_own_bytecode():
    # type: () -> None
    """Python wrote it before running this file, into a sandbox whose manifest does not list it."""
    cached = getattr(globals().get("__spec__"), "cached", None) or _HERE + "/sitecustomize.pyc"
    try:
        os.remove(cached)
        os.rmdir(os.path.dirname(cached))
    except OSError:
        pass  # The folder is read-only, or another process is at the same work.


def _run_users_sitecustomize():
    # type: () -> None
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _HERE]
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if str(error).replace("'", "") != "No module named " + __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)


if sys.version_info >= (3, 10):  # noqa: UP036 - older ones can run neither JAX nor gpu_sandbox.
    sys.meta_path.insert(0, _WaitForJax())
_remove_own_bytecode()
_run_users_sitecustomize()
