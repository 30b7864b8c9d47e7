"""`gpu-sandbox run`, with commands that have nothing to do with JAX."""

import os
import signal
import subprocess
import sys

import pytest

from tests.native.kit import Sandbox
from tests.support import ROOT, cli


@pytest.fixture
def box(tmp_path):
    return Sandbox(tmp_path, name="a sandbox")


def test_arguments_input_and_exit_code_pass_through(box):
    script = 'cat; printf "[%s]" "$@"; exit 7'
    words = "--", "--help", "--flagfile=x", "", "a b"
    result = cli("run", box.root, "--", "sh", "-c", script, "sh", *words, input="in", check=False)
    assert (result.returncode, result.stdout) == (7, "in[--][--help][--flagfile=x][][a b]")
    assert cli("run", box.root, "echo", "-n", "no dashes").stdout == "no dashes"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGPIPE, signal.SIGUSR1])
def test_signals_reach_the_command(box, number):
    command = [sys.executable, "-m", "gpu_sandbox", "run", box.root, "--", "cat"]
    with subprocess.Popen(
        command,
        cwd=ROOT / "tools",
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdin.write(b"started\n")
        process.stdin.flush()
        assert process.stdout.readline() == b"started\n"
        process.send_signal(number)
        assert process.wait() == -number


def test_the_environment_is_set_once_however_deep(box):
    again = sys.executable, "-m", "gpu_sandbox", "run", box.root, "--"
    env = {**os.environ, "XLA_FLAGS": "--mine"}
    lines = cli("run", box.root.name, "--", *again, "env", env=env, cwd=box.root.parent).stdout
    values = dict(line.partition("=")[::2] for line in lines.splitlines())
    assert values["XLA_FLAGS"] == f'--mine --xla_gpu_cuda_data_dir="{box.root}"'
    assert values["GPU_SANDBOX_DIR"] == values["CUDA_ROOT"] == str(box.root)
    assert values["PYTHONPATH"].count("startup") == 1


def test_rocm_without_a_plugin(tmp_path):
    box = Sandbox(tmp_path, "rocm")
    (box.lib / "rocblas/library").mkdir(parents=True)
    result = cli("run", box.root, "--", "printenv", "ROCBLAS_TENSILE_LIBPATH")
    assert result.stdout == f"{box.lib}/rocblas/library\n"


def test_a_python_without_jax_is_left_as_it_was(box, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import builtins; builtins.runs = [__file__]")
    script = "import sys, sitecustomize;"
    script += "print(runs, sitecustomize.__file__, sys.path, 'gpu_sandbox' in sys.modules)"
    env = {**os.environ, "PYTHONPATH": str(tmp_path)}
    command = [sys.executable, "-c", script]
    run = [sys.executable, "-m", "gpu_sandbox", "run", box.root, "--"]
    plain, wrapped = (
        subprocess.check_output(each, env=env, cwd=ROOT / "tools", stderr=subprocess.STDOUT)
        for each in (command, run + command)
    )
    assert wrapped == plain and str(tmp_path).encode() in plain


@pytest.mark.parametrize("flags", [["-I"], ["-uE"], ["-W", "error", "-S"], ["-Xutf8", "-I"]])
def test_a_python_that_would_ignore_the_sandbox_is_refused(box, flags):
    result = cli("run", box.root, "--", sys.executable, *flags, "-c", "print(1)", check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "cannot be told about the sandbox" in result.stderr


def test_the_scripts_own_flags_are_not_pythons(box):
    flags = "-Wignore::ImportWarning", "-c", "print(1)", "-I"
    assert cli("run", box.root, "--", sys.executable, *flags).stdout == "1\n"


def test_mistakes(box, tmp_path):
    def outcome(*arguments, **options):
        result = cli("run", *arguments, check=False, **options)
        return result.returncode, result.stderr

    for command, code, words in (
        ("absent", 127, "no such"),
        ("", 127, "no such"),
        (tmp_path, 126, "not an"),
    ):
        status, message = outcome(box.root, "--", command)
        assert status == code and words in message
    assert outcome(box.root)[0] == outcome(box.root, "--")[0] == outcome()[0] == 2
    assert "is not a sandbox" in outcome(tmp_path, "--", "true")[1]
    assert "XLA_FLAGS: is neither" in outcome(box.root, "--", "true", env={"XLA_FLAGS": "a=1"})[1]
