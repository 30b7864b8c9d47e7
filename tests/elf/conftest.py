import signal
import subprocess

import pytest

from gpu_sandbox.cli.main import main
from tests.elf.kit import CALLER, copy
from tests.support import compile_c, run, shared_library


@pytest.fixture(scope="session")
def call(tmp_path_factory):
    """`call(library, *functions)` loads a library in a new process, and lists what they return."""
    caller = compile_c(tmp_path_factory.mktemp("caller") / "caller", CALLER, "-ldl")
    return lambda library, *names: run(caller, library, *names).stdout.splitlines()


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """A folder with a plain library and a program. Tests edit copies."""
    folder = tmp_path_factory.mktemp("built")
    source = """#include <stdlib.h>
    int answer(void) { return atoi("42"); }
    int other(void) { return 7; }"""
    shared_library(folder / "libplain.so", source, "-fno-builtin")
    compile_c(folder / "program", '#include <stdio.h>\nint main(void) { puts("ran"); }')
    return folder


@pytest.fixture
def library(built, tmp_path):
    return copy(built / "libplain.so", tmp_path)


@pytest.fixture
def program(built, tmp_path):
    return copy(built / "program", tmp_path)


@pytest.fixture
def command(capsys, monkeypatch):
    """Runs `gpu-sandbox patchelf` in this process, which is much faster than starting one."""
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.delenv("PATCHELF_DEBUG", raising=False)

    def run_command(*arguments):
        status = main(["patchelf", *map(str, arguments)])
        return subprocess.CompletedProcess(arguments, status, *capsys.readouterr())

    return run_command
