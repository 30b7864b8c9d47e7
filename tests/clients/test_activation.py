"""`activate` and `run` with a fake JAX: each branch of the hooks."""

import os
import sys
import venv

import pytest

from tests.clients.fake_jax import REPORT, Machine, linking_extension
from tests.native import kit
from tests.support import run

pytestmark = pytest.mark.slow

DEVICES = "import jax; print(jax.devices())"
WITH_A_GPU = "from gpu_sandbox.launch import devices; devices.FILES['cuda'] = ['/dev/null'];"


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


@pytest.mark.parametrize("has_init", [True, False], ids=["package", "namespace, as in JAX 0.8"])
def test_the_extension_modules_are_those_of_the_sandboxs_cuda(tmp_path, has_init):
    machine = Machine(tmp_path, 12)
    if not has_init:
        for major in (12, 13):
            (machine.site / f"jax_cuda{major}_plugin/__init__.py").unlink()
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
        machine.python(torch + machine.activate, status=1),
        machine.run(sys.executable, "-c", torch + REPORT, status=1),
    ):
        assert (
            f"{machine.box.host}/libcusolver.so.12 (not {machine.box.lib}/libcusolver"
            in result.stderr
        )
        assert "GPU_SANDBOX_ALLOW=libcusolver.so.12 to" in result.stderr
    allowed = machine.python(torch + machine.activate + REPORT, GPU_SANDBOX_ALLOW="libcusolver")
    assert allowed.stdout.endswith("('lib', 'host')\n")


def test_a_bad_driver_is_an_error_unless_jax_is_kept_to_the_cpu(machine, tmp_path):
    old = {"GPU_SANDBOX_DRIVER": str(kit.fake_driver(tmp_path / "old", 12020))}
    script = machine.activate + DEVICES
    result = machine.python(script, status=1, **old)
    assert "is for CUDA 12.2, and the sandbox needs 13.0" in result.stderr
    result = machine.python(script, JAX_PLATFORMS="cpu", **old)
    assert (result.stdout, result.stderr) == ("[]\n", "")


def test_missing_extension_modules_are_named(machine):
    (machine.site / "jax_cuda13_plugin").rename(machine.site / "removed")
    result = machine.python(machine.activate + "import jax; jax.devices()")
    assert "--no-deps jax-cuda13-plugin" in result.stderr


def test_too_late_a_second_sandbox_and_no_sandbox(machine, tmp_path):
    other = kit.Sandbox(tmp_path, name="other")
    for script, words in (
        ("import jax;" + machine.activate, "Call activate before importing JAX"),
        (machine.activate + f"gpu_sandbox.activate('{other.root}')", "is already active"),
        (f"import gpu_sandbox; gpu_sandbox.activate('{tmp_path}')", "is not a sandbox"),
    ):
        last = machine.python(script, status=1).stderr.splitlines()[-1]
        assert "GpuSandboxError" in last and words in last


def test_a_sandbox_serves_jax_with_its_own_copy_of_the_hook_and_stays_unchanged(machine, tmp_path):
    machine.box.add_launcher("plugin")
    venv.create(tmp_path / "bare", symlinks=True)
    before = sorted(machine.box.root.rglob("*"))
    env = {"PYTHONPATH": str(machine.site), "LD_LIBRARY_PATH": str(machine.box.host)}
    (tmp_path / "gpu_sandbox").mkdir()  # A folder of the user's, beside the script.
    python = tmp_path / "bare/bin/python"
    result = run(machine.box.launcher, python, "-c", REPORT, env=env, cwd=tmp_path)
    assert result.stdout == machine.sealed
    assert sorted(machine.box.root.rglob("*")) == before


@pytest.mark.parametrize("value", ["", "-1", "NoDevFiles"])
def test_hiding_every_gpu_gives_the_cpu_even_with_a_bad_driver(machine, value):
    kit.fake_driver(machine.box.host, 12020)
    script = machine.activate + WITH_A_GPU + DEVICES
    result = machine.python(script, JAX_PLATFORMS="", CUDA_VISIBLE_DEVICES=value)
    assert (result.stdout, result.stderr) == ("[]\n", "")


def test_a_driver_that_offers_no_gpu_gives_the_cpu_and_a_warning(machine):
    script, variables = WITH_A_GPU + DEVICES, {"JAX_PLATFORMS": "", "CUDA_VISIBLE_DEVICES": "7"}
    assert "cuda" in machine.python(machine.activate + script, **variables).stdout
    kit.fake_driver(machine.box.host, init=100)
    result = machine.python(machine.activate + script, **variables)
    assert result.stdout == "[]\n" and "JAX uses the CPU" in result.stderr


@pytest.mark.parametrize(
    ("package", "version", "status"),
    [
        ("jaxlib", "0.12.0", 1),
        ("jaxlib", "0.8.0", 1),
        ("jax-cuda13-plugin", "0.12.1", 1),
        ("jaxlib", "0.10.2", 0),
        ("jax-cuda13-plugin", "0.10.2", 0),
    ],
)
def test_another_version_of_jax_is_told_before_any_load(machine, package, version, status):
    machine.describe(jax="0.11.2")
    machine.install(package, version)
    result = machine.python(machine.activate + DEVICES, status=status, GPU_SANDBOX_LOG="1")
    assert f"is for JAX 0.11.2, but this Python has {package} {version}" in result.stderr
    assert "install --no-deps jax==0.11.2 jaxlib==0.11.2 jax-cuda13-plugin==0.11.2" in result.stderr
    assert ("asked for" in result.stderr) == (status == 0)
    machine.python(machine.activate + DEVICES, JAX_PLATFORMS="cpu")

    launch = "-m", "gpu_sandbox", "run", "--seal=process", machine.box.root, "--", sys.executable
    launched = machine.start(*launch, "-c", DEVICES, status=status)
    assert f"but this Python has {package} {version}" in launched.stderr
    machine.start(*launch, "-c", DEVICES, JAX_PLATFORMS="cpu")


def test_a_manifest_that_is_damaged_after_the_start_is_named(machine):
    damage = f"open('{machine.box.root}/manifest.json', 'w').write('[');"
    result = machine.python(machine.activate + damage + DEVICES, status=1)
    assert "manifest.json: is not a readable manifest" in result.stderr


def test_a_rebuild_of_the_same_jax_passes_in_silence(machine):
    machine.describe(jax="0.11.2")
    machine.install("jaxlib", "0.11.2.1")
    assert machine.python(machine.activate + DEVICES).stderr == ""


@pytest.mark.parametrize(
    ("name", "words"),
    [(os.fsdecode(b"caf\xe9"), "path that is not UTF-8"), ("x$LIB", "replaces $LIB in a path")],
)
def test_a_path_that_cannot_work_is_named_as_the_cause(tmp_path, name, words):
    machine = Machine(tmp_path, name=name)
    assert words in machine.python(machine.activate + DEVICES, status=1).stderr


@pytest.mark.parametrize("name", ["_main/gpu/sandbox", "my_module/gpu/sandbox"])
@pytest.mark.parametrize("variable", ["RUNFILES_DIR", "RUNFILES_MANIFEST_FILE"])
def test_a_runfiles_path(tmp_path, name, variable):
    tree, manifest = tmp_path / "a b.runfiles", tmp_path / "MANIFEST"
    machine = Machine(tree / "_main/gpu")
    (tree / "_repo_mapping").write_text(",my_module,_main\n")
    escaped = str(tree).replace(" ", r"\s")
    manifest.write_text(
        f"_repo_mapping {tree}/_repo_mapping\n _main/gpu/sandbox {escaped}/_main/gpu/sandbox\n"
    )
    place = {variable: tree if variable == "RUNFILES_DIR" else manifest}
    script = f"import gpu_sandbox; gpu_sandbox.activate('{name}');" + REPORT
    assert machine.python(script, **place).stdout == machine.sealed


def test_rocm_is_registered_by_its_platform_name_and_its_extension_modules_are_sealed(machine):
    box = kit.Sandbox(machine.site.parent, "rocm", name="rocm").complete()
    box.add("libhipsolver.so.1")
    box.decoy("libhipsolver.so.1")
    (machine.site / "jax_plugins/xla_cuda13.py").unlink()
    (machine.site / "jax_cuda13_plugin").rename(machine.site / "jax_rocm7_plugin")
    package = machine.site / "jax_rocm7_plugin"
    (package / "cuda_plugin_extension.py").rename(package / "rocm_plugin_extension.py")
    linking_extension(package / "_solver.so", "libhipsolver.so.1")
    script = f"import gpu_sandbox; gpu_sandbox.activate('{box.root}'); import jax; "
    script += "from jax_rocm7_plugin import _solver; jax.devices();"
    script += "print(_solver.linked(), jax.xla_bridge._backend_factories)"
    result = machine.python(script, JAX_PLATFORMS="rocm")
    assert result.stdout == "lib {'rocm': {'platform_name': 'ROCM'}}\n"
