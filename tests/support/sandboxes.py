"""Checks that hold for a sandbox whether Bazel or `assemble` made it."""

import json
import sys

from gpu_sandbox import elf
from gpu_sandbox.model import manifest
from tests.support import cli

CURAND_VERSION = """
import ctypes
version = ctypes.c_int()
print(ctypes.CDLL("libcurand.so.10").curandGetVersion(ctypes.byref(version)), version.value)
print(*{line.split(None, 5)[5] for line in open("/proc/self/maps") if "/libcurand" in line}, end="")
"""


def check_curand_sandbox(sandbox):
    """It is verified, under 200 MB, and its own cuRAND answers."""
    assert "complete" in cli("verify", "--hashes", sandbox).stdout
    assert sum(path.stat().st_size for path in sandbox.rglob("*")) < 200e6
    said = cli("run", sandbox, "--", sys.executable, "-c", CURAND_VERSION).stdout
    assert said == f"0 10400\n{sandbox.resolve()}/lib/libcurand.so.10\n"


def assert_same_tree(one, other):
    """The same paths, modes, bytes and manifest, but for the bytes of the files that we compile."""

    def described(sandbox):
        cli("verify", "--hashes", sandbox)
        listed = json.loads((sandbox / "manifest.json").read_text())
        assert not manifest.was_edited(sandbox)
        del listed["checksum"]  # It covers the hashes that are left out below.
        for path, entry in listed["files"].items():
            entry["mode"] = (sandbox / path).stat().st_mode
            if entry["component"] in ("gpu_sandbox", "zlib1g") and elf.is_elf(sandbox / path):
                del entry["sha256"], entry["size"]
        return listed

    assert described(one) == described(other)
