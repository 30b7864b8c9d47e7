"""Loads a sandbox into this process, through its own loader and shim.

Only the standard library may be imported from here: `run` uses it in the user's interpreter.
"""

import ctypes
import glob
import os
import re
from pathlib import Path

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.launch import environment
from gpu_sandbox.spec.components import LOADER, Runtime, detect_runtime, stem

_REBUILD = "Check the sandbox with `gpu-sandbox verify`."
_ONLY_IF_LOADED = os.RTLD_NOW | os.RTLD_NOLOAD
_DEVICES = {
    # WSL has only dxg, and Jetson only nvgpu.
    "cuda": ("/dev/nvidiactl", "/dev/nvidia[0-9]*", "/dev/dxg", "/dev/nvgpu"),
    "rocm": ("/dev/kfd", "/dev/dxg"),
}


class _LinkMap(ctypes.Structure):
    """The start of what a glibc handle points to."""

    _fields_ = (("address", ctypes.c_void_p), ("name", ctypes.c_char_p))


def path_of(handle: int) -> str:
    """The file that a `dlopen` handle was loaded from."""
    return os.fsdecode(_LinkMap.from_address(handle).name)


def loaded(soname: str) -> str | None:
    """The path of the library that this process holds under `soname`."""
    try:
        return path_of(ctypes.CDLL(soname, _ONLY_IF_LOADED)._handle)
    except OSError:
        return None


def locate(directory: str | os.PathLike[str]) -> tuple[Path, Runtime]:
    """The absolute path and the runtime of a sandbox that can be loaded."""
    runtime = detect_runtime(Path(directory))
    if not Path(directory, "lib", runtime.shim).exists():
        raise GpuSandboxError(directory, f"has no lib/{runtime.shim}, so is not sealed", _REBUILD)
    return Path(os.path.realpath(directory)), runtime


def libraries(root: Path) -> list[str]:
    """The file names of the libraries in a sandbox's `lib`."""
    files = (path for path in (root / "lib").iterdir() if not path.is_dir())
    return sorted(path.name for path in files if stem(path.name) != path.name)


def device_files(runtime: Runtime) -> list[str]:
    """The files through which this host's kernel offers the runtime's GPUs."""
    return [path for pattern in _DEVICES[runtime.name] for path in sorted(glob.glob(pattern))]


def _error(subject: Path, message: str) -> GpuSandboxError:
    """Restate a message of the C code, which ends with its remedy."""
    if wrapped := re.search(r" \(gpu-sandbox: (.*)\)", message, re.DOTALL):
        message = wrapped[1] + "."
    cause, _, remedy = message.rpartition(". ")
    if not cause:
        cause, remedy = message.rstrip("."), _REBUILD
    if re.search(r"version .(GLIBC|GLIBCXX|CXXABI)_\S+ not found", cause):
        remedy = "Use a distribution or image with a newer glibc and C++ runtime."
    return GpuSandboxError(subject, cause.removeprefix(f"{subject}: "), remedy)


class Session:
    """A sandbox whose shim is in this process. That loads no vendor library yet."""

    def __init__(self, root: Path, runtime: Runtime) -> None:
        self.root, self.runtime = root, runtime
        try:
            shim = ctypes.CDLL(str(root / "lib" / runtime.shim))
            self._entry = shim[runtime.entry]
            self._adopt = shim[f"{runtime.entry}_adopt"]
            # A sandbox that was put together by hand may have no loader.
            loader = root / "lib" / LOADER
            self._loader = ctypes.CDLL(str(loader)) if loader.exists() else None
        except (OSError, AttributeError) as error:
            raise GpuSandboxError(root, f"cannot be loaded: {error}", _REBUILD) from error
        self._entry.restype = ctypes.c_void_p
        # Looked up now, since looking up a symbol clears the error.
        self._dlerror = ctypes.CDLL(None)["dlerror"]
        self._dlerror.restype = ctypes.c_char_p

    def set_environment(self) -> None:
        """Point XLA and the vendor's libraries at the sandbox, in child processes too."""
        os.environ.update(environment.changes(self.runtime.name, self.root, os.environ))

    def open(self, name: str) -> int:
        """Open a library as `gpu_sandbox_open` does, and return its handle."""
        if self._loader:
            return self._call("gpu_sandbox_open", self._loader, os.fsencode(name))
        self.set_environment()
        handle = self._entry(os.fsencode(name), os.RTLD_NOW)
        if not handle:
            raise _error(self.root, os.fsdecode(self._dlerror() or b""))
        return int(handle)

    def open_plugin(self, *, need_driver: bool) -> Path:
        """Open the driver, where there is one, and then the plugin. Return the plugin's path."""
        plugin = self.root / self.runtime.plugin
        if need_driver and self._loader:
            self._call("gpu_sandbox_load", self._loader)
        else:
            self.open(str(plugin))
        return plugin

    def adopt(self, path: str) -> None:
        """Send the `dlopen` calls of a loaded library from outside the sandbox to the shim."""
        handle = ctypes.CDLL(path, _ONLY_IF_LOADED)._handle
        if self._adopt(ctypes.c_void_p(handle)) != 0:
            raise GpuSandboxError(path, "cannot be sealed", "Let this process call mprotect.")

    def refuse_conflicts(self) -> None:
        """Raise what the shim would refuse later, from deep inside a vendor's library."""
        conflicts = {
            name: path
            for name in filter(self.runtime.owner, libraries(self.root))
            if (path := loaded(name)) and not self._entry(os.fsencode(name), _ONLY_IF_LOADED)
        }
        if conflicts:
            pairs = ", ".join(f"{path} (not {self.root}/lib/{n})" for n, path in conflicts.items())
            already = os.environ.get("GPU_SANDBOX_ALLOW", "").replace(",", " ").split()
            raise GpuSandboxError(
                self.root,
                f"this process already holds other copies of its libraries: {pairs}",
                "Keep whatever loaded them (often PyTorch) out of this process, or set "
                f"GPU_SANDBOX_ALLOW={','.join([*already, *map(stem, conflicts)])} to use them.",
            )

    def _call(self, name: str, loader: ctypes.CDLL, *arguments: bytes) -> int:
        self.set_environment()  # Else os.environ would not know what the loader sets.
        function = loader[name]
        function.restype = ctypes.c_void_p
        error = ctypes.create_string_buffer(1 << 14)
        result = function(os.fsencode(self.root), *arguments, error, ctypes.c_size_t(len(error)))
        if not result:
            raise _error(self.root, os.fsdecode(error.value))
        return int(result)
