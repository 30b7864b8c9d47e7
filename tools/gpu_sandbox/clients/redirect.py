"""Gives a sandbox's libraries to what Python loads: extension modules and `ctypes` libraries.

A process has one library for each soname. So it is enough to open the sandbox's copy just before
something else asks for that name, and nothing is loaded that nobody needs.
"""

import ctypes
import os
from collections.abc import Callable

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.clients import import_hooks
from gpu_sandbox.launch import linked, loading


class Redirect:
    """Takes each library for which `covers` is true from the sandbox, until it is stopped."""

    def __init__(self, session: loading.Session, covers: Callable[[str], bool]) -> None:
        self._session, self.covers = session, covers
        self._seen: set[str] = set()
        self._dlopen: Callable[[object, int], int] = vars(ctypes)["_dlopen"]
        vars(ctypes)["_dlopen"] = self._ctypes_dlopen
        import_hooks.before_extension(self.prepare)

    def stop(self) -> None:
        """Leave every later load to the dynamic loader."""
        self.covers = lambda _: False

    def prepare(self, path: str, error_type: type[Exception] = ImportError) -> None:
        """Open the sandbox's libraries that the file `path` links to."""
        try:
            for name in linked.needed(path, self._redirects, self._seen):
                self._open(name)
        except GpuSandboxError as error:
            self._seen.clear()  # Or a second try would pass unchecked.
            raise error_type(f"{path}: {error}") from error

    def _redirects(self, name: str) -> bool:
        return self.covers(os.path.basename(name)) and not loading.is_allowed(name)

    def _open(self, name: str) -> str:
        """The path of the library that the process has for `name` from now on."""
        self._session.refuse_if_absent(name)  # Callers try names that they can do without.
        return loading.loaded(name) or loading.path_of(self._session.open(name))

    def _ctypes_dlopen(self, name: str | bytes | os.PathLike[str] | None, mode: int) -> int:
        path = "" if not name or mode & os.RTLD_NOLOAD else os.fsdecode(name)
        if path and self._redirects(path):
            try:
                name = self._open(os.path.basename(path))
            except GpuSandboxError as error:
                raise OSError(f"{path}: {error}") from error  # What callers of ctypes catch.
        elif os.sep in path:
            self.prepare(path, OSError)
        return self._dlopen(name, mode)
