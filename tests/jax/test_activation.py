"""`activate` and `run`, with a fake JAX that has the real one's joints, and fake libraries."""

import sys
import sysconfig
import textwrap
import venv

import pytest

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
        for package in ("jax_cuda13_plugin", "jax_cuda12_plugin"):
            try:
                versions = importlib.import_module(package + "._versions")
                break
            except ImportError:
                pass
        """,
    "jax/_src/xla_bridge.py": """
        import importlib, pkgutil, jax_plugins
        plugins, _backend_factories = [], set()
        def register_plugin(name, priority, library_path, options):
            plugins.append((name, library_path))
            _backend_factories.add(name)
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
REPORT = "import jax; print(jax.devices(), jax.lib.cuda_path, jax.lib.versions.origins())"


class Machine:
    """A sandbox, a host with decoys and a fake driver, and a fake JAX."""

    def __init__(self, folder, major=13):
        self.box, self.site = kit.Sandbox(folder).complete(major), folder / "site"
        self.box.add("libcusolver.so.12")
        for name in ("libcusolver.so.12", f"libcudart.so.{major}"):
            self.box.decoy(name)
        self.driver = kit.fake_driver(self.box.host)
        for name, text in FAKE_JAX.items():
            (self.site / name).parent.mkdir(parents=True, exist_ok=True)
            (self.site / name).write_text(textwrap.dedent(text))
        for each in (12, 13):
            flags = f"-I{sysconfig.get_path('include')}", f'-DCUDART="libcudart.so.{each}"'
            extension = self.site / f"jax_cuda{each}_plugin/_versions.so"
            kit.fake_library(extension, *flags, "-w", source=FAKE_EXTENSION)
        self.sealed = f"[('cuda', '{self.box.plugin}')] {self.box.root} ('lib', 'lib')\n"
        self.activate = f"import gpu_sandbox; gpu_sandbox.activate('{self.box.root}');"

    def start(self, *command, **variables):
        env = {"PYTHONPATH": str(self.site), "LD_LIBRARY_PATH": str(self.box.host)}
        env |= {"JAX_PLATFORMS": "cuda", **variables}
        return run(sys.executable, *command, env=env, cwd=ROOT / "tools", check=False)

    def python(self, script, **variables):
        return self.start("-c", script, **variables)

    def run(self, *command, **variables):
        return self.start("-m", "gpu_sandbox", "run", self.box.root, "--", *command, **variables)


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_activate_replaces_plugin_tools_and_libraries(machine):
    assert machine.python(REPORT).stdout == """[('cuda', "pip's")] pip's ('host', 'host')\n"""
    result = machine.python(machine.activate * 2 + REPORT)
    assert (result.stdout, result.stderr) == (machine.sealed, "")


def test_without_pips_plugin_the_sandboxs_is_registered_with_its_handlers(machine):
    (machine.site / "jax_plugins/xla_cuda13.py").unlink()
    assert machine.python(machine.activate + REPORT).stdout == machine.sealed
    handlers = "; print(jax.lib.xla_client.register_custom_call_target.call_args)"
    assert (
        "'callback', 1, platform='CUDA'"
        in machine.python(machine.activate + REPORT + handlers).stdout
    )


def test_the_extension_modules_are_those_of_the_sandboxs_cuda(tmp_path):
    machine = Machine(tmp_path, 12)
    result = machine.python(machine.activate + REPORT + "; print(jax.lib.versions.__name__)")
    assert result.stdout == machine.sealed + "jax_cuda12_plugin._versions\n"


def test_a_sandbox_without_a_loader(machine):
    machine.box.loader.unlink()
    assert machine.python(machine.activate + REPORT).stdout == machine.sealed


def test_run_reaches_a_child_python_that_lacks_gpu_sandbox(machine, tmp_path):
    venv.create(tmp_path / "bare", symlinks=True)
    python = tmp_path / "bare/bin/python"
    script = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {REPORT!r}], cwd='/')"
    assert run(python, "-c", "import gpu_sandbox", cwd="/", env={}, check=False).returncode == 1
    result = machine.run(python, "-c", script)
    assert (result.stdout, result.stderr) == (machine.sealed, "")


def test_flags_that_the_script_sets_are_kept(machine):
    script = "import os, jax; os.environ['XLA_FLAGS'] = '--mine';"
    script += "jax.devices(); os.system('echo $XLA_FLAGS')"
    result = machine.run(sys.executable, "-c", script)
    assert result.stdout == f"--mine --xla_gpu_cuda_data_dir={machine.box.root}\n"


def test_a_copy_loaded_first_is_an_error_that_says_how_to_allow_it(machine):
    torch = "import ctypes; ctypes.CDLL('libcusolver.so.12');"
    for result in (
        machine.python(torch + machine.activate),
        machine.python(machine.activate + torch + REPORT),
        machine.run(sys.executable, "-c", torch + REPORT),
    ):
        assert (
            f"{machine.box.host}/libcusolver.so.12 (not {machine.box.lib}/libcusolver"
            in result.stderr
        )
        assert result.returncode == 1 and "GPU_SANDBOX_ALLOW=libcusolver to" in result.stderr
    allowed = machine.python(torch + machine.activate + REPORT, GPU_SANDBOX_ALLOW="libcusolver")
    assert allowed.stdout.endswith("('lib', 'host')\n")


def test_a_bad_driver_is_an_error_unless_jax_is_kept_to_the_cpu(machine, tmp_path):
    old = {"GPU_SANDBOX_DRIVER": str(kit.fake_driver(tmp_path / "old", 12020))}
    script = machine.activate + "import jax; print(jax.devices())"
    assert "is for CUDA 12.2, and the sandbox needs 13.0" in machine.python(script, **old).stderr
    result = machine.python(script, JAX_PLATFORMS="cpu", **old)
    assert (result.stdout, result.stderr) == ("[]\n", "")


def test_missing_extension_modules_are_named(machine):
    (machine.site / "jax_cuda13_plugin").rename(machine.site / "removed")
    result = machine.python(machine.activate + "import jax; jax.devices()")
    assert result.returncode == 0 and "--no-deps jax-cuda13-plugin" in result.stderr


def test_too_late_a_second_sandbox_and_no_sandbox(machine, tmp_path):
    other = kit.Sandbox(tmp_path, name="other")
    for script, words in (
        ("import jax;" + machine.activate, "Call activate before importing JAX"),
        (machine.activate + f"gpu_sandbox.activate('{other.root}')", "is already active"),
        (f"import gpu_sandbox; gpu_sandbox.activate('{tmp_path}')", "is not a sandbox"),
    ):
        last = machine.python(script).stderr.splitlines()[-1]
        assert "GpuSandboxError" in last and words in last
