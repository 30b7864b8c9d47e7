"""Loads a sandbox into this process, through its own loader and shim.

Every sandbox carries a copy: import only the files of `runtimes/common/python_hook.bzl`.
"""

import ctypes
import itertools
import os
import re
from pathlib import Path
from typing import Any

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.spec.names import LOADER, is_library, matches, stem

VERIFY = "Check the sandbox with `gpu-sandbox verify`."
_ONLY_IF_LOADED = os.RTLD_NOW | os.RTLD_NOLOAD


class _LinkMap(ctypes.Structure):
    """The start of what a glibc handle points to."""

    _fields_ = (
        ("address", ctypes.c_void_p),
        ("name", ctypes.c_char_p),
        ("dynamic", ctypes.c_void_p),
        ("next", ctypes.c_void_p),
    )


def path_of(handle: int) -> str:
    """The file that a `dlopen` handle was loaded from."""
    return os.fsdecode(_LinkMap.from_address(handle).name)


def loaded(soname: str) -> str | None:
    """The path of the library that this process holds under `soname`, or a longer version of it.

    Asking with RTLD_NOLOAD would look like a request to the process seal.
    """
    handle, start = ctypes.CDLL(None)._handle, os.fsencode(f"/{soname}.")
    while handle:
        entry = _LinkMap.from_address(handle)
        if start in entry.name + b".":
            return path_of(handle)
        handle = entry.next
    return None


def libraries(root: Path) -> list[str]:
    """The file names of the libraries in a sandbox's `lib`."""
    files = (path for path in (root / "lib").iterdir() if not path.is_dir())
    return sorted(path.name for path in files if is_library(path.name))


def allowed() -> list[str]:
    """The entries of GPU_SANDBOX_ALLOW."""
    return re.findall(r"[^,:;\s]+", os.environ.get("GPU_SANDBOX_ALLOW", ""))


def is_allowed(name: str) -> bool:
    """Whether the user lets the library `name` come from the host."""
    return matches(stem(name), map(stem, allowed()))


def _c_environment() -> set[bytes]:
    """The variables as C code sees them. `os.environ` is only a copy from Python's start."""
    entries = ctypes.POINTER(ctypes.c_char_p).in_dll(ctypes.CDLL(None), "environ")
    return set(itertools.takewhile(bool, (entries[index] for index in itertools.count())))


def _error(subject: Path, message: str) -> GpuSandboxError:
    """Restate a message of the C code, which ends with its remedy."""
    if wrapped := re.search(r" \(gpu-sandbox: (.*)\)", message, re.DOTALL):
        message = wrapped[1] + "."
    cause, _, remedy = message.rpartition(". ")
    if not cause:
        cause, remedy = message.rstrip("."), VERIFY
    if re.search(r"version .(GLIBC|GLIBCXX|CXXABI)_\S+ not found", cause):
        remedy = "Use a distribution or image with a newer glibc and C++ runtime."
    return GpuSandboxError(subject, cause.removeprefix(f"{subject}: "), remedy)


class Session:
    """A sandbox whose shim is in this process. That loads no vendor library yet."""

    active: "Session | None" = None  # The one that this Python's frameworks have been given.

    def __init__(self, root: Path) -> None:
        self.root = root
        if token := re.search(r"\$\{?(ORIGIN|LIB|PLATFORM)\b\}?", str(root)):
            cause = f"has {token[0]} in its path, which the dynamic loader would replace"
            raise GpuSandboxError(root, cause, "Move or rename the sandbox.")
        shim_path = next((root / "lib").glob("libzmlx*.so.0"), None)
        if not shim_path:
            raise GpuSandboxError(root, "has no shim in lib/, so is not sealed", VERIFY)
        # The names of the entry and the plugin follow from the shim's, in every release.
        self.runtime_name = stem(shim_path.name).removeprefix("libzmlx")
        self.plugin = root / f"lib/libpjrt_{self.runtime_name}.so"
        try:
            shim = ctypes.CDLL(str(shim_path))
            self._entry = shim[f"zmlx{self.runtime_name}_dlopen"]
            self._adopt = shim[f"zmlx{self.runtime_name}_dlopen_adopt"]
            # A sandbox that was put together by hand may have no loader.
            loader = root / "lib" / LOADER
            self._loader = ctypes.CDLL(str(loader)) if loader.exists() else None
        except (OSError, AttributeError) as error:
            raise GpuSandboxError(root, f"cannot be loaded: {error}", VERIFY) from error
        self._entry.restype = ctypes.c_void_p
        # Looked up now, since looking up a symbol clears the error.
        self._dlerror = ctypes.CDLL(None)["dlerror"]
        self._dlerror.restype = ctypes.c_char_p

    def open(self, name: str) -> int:
        """Open a library as `gpu_sandbox_open` does, and return its handle."""
        if self._loader:
            return self._call_loader(self._loader["gpu_sandbox_open"], os.fsencode(name))
        handle = self._entry(os.fsencode(name), os.RTLD_NOW)
        if not handle:
            raise _error(self.root, os.fsdecode(self._dlerror() or b""))
        return int(handle)

    def refuse_if_absent(self, name: str) -> None:
        """Raise what `open` would for a library that is not bundled, without the line on stderr."""
        agree = (
            f"{name}.".startswith(f"{it}.") or it.startswith(f"{name}.")
            for it in libraries(self.root)
        )
        if not any(agree) and not self._entry(os.fsencode(name), _ONLY_IF_LOADED):
            raise _error(self.root, os.fsdecode(self._dlerror() or b""))

    def open_plugin(self, *, need_driver: bool) -> None:
        """Open the driver, where there is one, and then the plugin."""
        if need_driver and self._loader:
            self._call_loader(self._loader["gpu_sandbox_load"])
        else:
            self.open(str(self.plugin))

    def adopt(self, path: str) -> None:
        """Send the `dlopen` calls of a loaded library from outside the sandbox to the shim."""
        handle = ctypes.CDLL(path, _ONLY_IF_LOADED)._handle
        if self._adopt(ctypes.c_void_p(handle)) != 0:
            raise GpuSandboxError(path, "cannot be sealed", "Let this process call mprotect.")

    def refuse_conflicts(self) -> None:
        """Raise what the shim would refuse later, from deep inside a vendor's library."""
        conflicts = {
            name: path
            for name in libraries(self.root)
            if (path := loaded(name)) not in (None, f"{self.root}/lib/{name}")
            and not self._entry(os.fsencode(name), _ONLY_IF_LOADED)
        }
        if conflicts:
            pairs = ", ".join(f"{path} (not {self.root}/lib/{n})" for n, path in conflicts.items())
            raise GpuSandboxError(
                self.root,
                f"this process already holds other copies of its libraries: {pairs}",
                "Start the program with `gpu-sandbox run --seal process`, or set "
                f"GPU_SANDBOX_ALLOW={','.join([*allowed(), *map(stem, conflicts)])} to use them.",
            )

    def _call_loader(self, function: Any, *arguments: bytes) -> int:
        function.restype = ctypes.c_void_p
        error = ctypes.create_string_buffer(1 << 14)
        before = _c_environment()
        result = function(os.fsencode(self.root), *arguments, error, ctypes.c_size_t(len(error)))
        for entry in _c_environment() - before:
            name, _, value = entry.partition(b"=")
            os.environb[name] = value
        if not result:
            raise _error(self.root, os.fsdecode(error.value))
        return int(result)
