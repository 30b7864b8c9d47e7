"""A fake JAX with the modules that the hooks change, beside a sandbox of fake libraries."""

import json
import sys
import sysconfig
import textwrap

from tests.native import kit
from tests.support import ROOT, run

FAKE_JAX = {
    "jax/__init__.py": """
        from jax._src import lib, xla_bridge
        def devices():
            xla_bridge.discover_pjrt_plugins()
            xla_bridge._plugins_registered = True
            return xla_bridge.plugins
        """,
    "jax/_src/config.py": """
        import os
        class jax_platforms: value = os.environ.get("JAX_PLATFORMS")
        """,
    "jax/_src/lib.py": """
        import importlib
        from unittest import mock
        cuda_path, xla_client, versions = "pip's", mock.Mock(), None
        xla_client.generate_pjrt_gpu_plugin_options.return_value = {}
        for package in ("jax_cuda13_plugin", "jax_cuda12_plugin"):
            try:
                versions = importlib.import_module(package + "._versions")
                break
            except ImportError:
                pass
        """,
    "jax/_src/xla_bridge.py": """
        import importlib, pkgutil, jax_plugins
        plugins, _backend_factories = [], {}
        def register_plugin(name, priority, library_path, options):
            plugins.append((name, library_path))
            _backend_factories[name] = options
        def discover_pjrt_plugins():
            for module in pkgutil.iter_modules(jax_plugins.__path__, "jax_plugins."):
                importlib.import_module(module.name).initialize()
        """,
    "jax_plugins/xla_cuda13.py": """
        import ctypes
        from jax._src import xla_bridge
        def _load_nvidia_libraries(): ctypes.CDLL("libcusolver.so.12")
        def _get_library_path(): return "pip's"
        def initialize():
            _load_nvidia_libraries()
            xla_bridge.register_plugin("cuda", 500, _get_library_path(), {})
        """,
    **{f"jax_cuda{major}_plugin/__init__.py": "" for major in (12, 13)},
    **{
        f"jax_cuda{major}_plugin/cuda_plugin_extension.py": """
        register_custom_call_target = register_custom_type = print
        def ffi_types(): return {}
        def ffi_handlers(): return {"callback": 1}
        """
        for major in (12, 13)
    },
}
# Like the real ones, it opens the CUDA runtime in a constructor and the rest when called.
FAKE_EXTENSION = """
#include <Python.h>
static void *cudart;
__attribute__((constructor)) static void start(void) { cudart = dlopen(CUDART, RTLD_NOW); }
static PyObject *origins(PyObject *self, PyObject *unused) {
  const char *(*a)(void) = dlsym(cudart, "origin");
  const char *(*b)(void) = dlsym(dlopen("libcusolver.so.12", RTLD_NOW), "origin");
  return Py_BuildValue("ss", a(), b());
}
static PyMethodDef methods[] = {{"origins", origins, METH_NOARGS}, {0}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_versions", 0, -1, methods};
PyObject *PyInit__versions(void) { return PyModule_Create(&module); }
"""
LINKING_EXTENSION = """
#include <Python.h>
static PyObject *linked(PyObject *self, PyObject *unused) {
  const char *(*its_origin)(void) = dlsym(dlopen(SONAME, RTLD_NOW | RTLD_NOLOAD), "origin");
  return Py_BuildValue("s", its_origin());
}
static PyMethodDef methods[] = {{"linked", linked, METH_NOARGS}, {0}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "extension", 0, -1, methods};
PyObject *INIT(void) { return PyModule_Create(&module); }
"""
INCLUDE = f"-I{sysconfig.get_path('include')}"
REPORT = "import jax; print(jax.devices(), jax.lib.cuda_path, jax.lib.versions.origins())"


def linking_extension(path, soname):
    """An extension module that links to `soname`. `linked()` names the folder that it came from."""
    flags = INCLUDE, f"-DINIT=PyInit_{path.stem}", f'-DSONAME="{soname}"', "-w"
    kit.fake_library(path, *flags, needs=[soname], source=LINKING_EXTENSION)


class Machine:
    """A sandbox, a host with decoys and a fake driver, and a fake JAX."""

    def __init__(self, folder, major=13, name="sandbox"):
        self.box, self.site = kit.Sandbox(folder, name=name).complete(major), folder / "site"
        self.box.add("libcusolver.so.12")
        for name in ("libcusolver.so.12", f"libcudart.so.{major}"):
            self.box.decoy(name)
        self.driver = kit.fake_driver(self.box.host)
        for name, text in FAKE_JAX.items():
            (self.site / name).parent.mkdir(parents=True, exist_ok=True)
            (self.site / name).write_text(textwrap.dedent(text))
        for each in (12, 13):
            flags = INCLUDE, f'-DCUDART="libcudart.so.{each}"'
            extension = self.site / f"jax_cuda{each}_plugin/_versions.so"
            kit.fake_library(extension, *flags, "-w", source=FAKE_EXTENSION)
        self.sealed = f"[('cuda', '{self.box.plugin}')] {self.box.root} ('lib', 'lib')\n"
        self.activate = f"import gpu_sandbox; gpu_sandbox.activate({str(self.box.root)!r});"

    def start(self, *command, status=0, **variables):
        """Run Python with the decoys on the search path. It must exit with `status`."""
        env = {"PYTHONPATH": str(self.site), "LD_LIBRARY_PATH": str(self.box.host)}
        env |= {"JAX_PLATFORMS": "cuda", **variables}
        result = run(sys.executable, *command, env=env, cwd=ROOT / "tools", check=False)
        assert result.returncode == status, result.stderr
        return result

    def python(self, script, **variables):
        return self.start("-c", script, **variables)

    def run(self, *command, **variables):
        return self.start("-m", "gpu_sandbox", "run", self.box.root, "--", *command, **variables)

    def describe(self, *, jax=None):
        """Give the sandbox a manifest."""
        wheels = [{"name": "jax-cuda13-pjrt", "version": jax, "file": "", "sha256": ""}]
        plugin = {"version": "1", "license": "", "packages": wheels if jax else []}
        fields = {"runtime": "cuda", "runtime_version": "13.0", "architecture": "x86_64"}
        fields |= {"components": {"libpjrt_cuda": plugin}, "files": {}, "format_version": 1}
        (self.box.root / "manifest.json").write_text(json.dumps(fields))

    def install(self, package, version):
        """Record a package as pip does."""
        folder = self.site / f"{package.replace('-', '_')}-{version}.dist-info"
        folder.mkdir()
        text = f"Name: {package}\nVersion: {version}\n"
        if package == "jax-cuda13-plugin":
            text += f"Requires-Dist: jax-cuda13-pjrt=={version}\n"
            text += 'Requires-Dist: nvidia-cublas; extra == "with-cuda"\n'
        (folder / "METADATA").write_text(text)
