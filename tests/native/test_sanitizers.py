"""The shim and the loader under ASan, UBSan and TSan, with 32 threads."""

import shutil

import pytest

from tests.native import kit
from tests.native.kit import RUNPATH, Sandbox
from tests.support import run

pytestmark = pytest.mark.slow

LOADS_IN_CONSTRUCTOR = """
#include <stdlib.h>
void *zmlxcuda_dlopen(const char *, int);
static void *helper;
__attribute__((constructor)) static void start(void) {
  if (!(helper = zmlxcuda_dlopen("libcusparse.so", RTLD_NOW))) abort();
}
__attribute__((destructor)) static void stop(void) { dlclose(helper); }
"""


def crowded_sandbox(tmp_path, flags):
    box = Sandbox(tmp_path, shim_flags=flags).complete()
    box.loader.unlink()
    shutil.copy(kit.loader(*flags), box.lib)
    needs = {
        "libcusolver.so.12": ["libcusparse.so.12"],
        "libcusparse.so.12": ["libnvJitLink.so.13"],
        "libcudnn_ops.so.9": ["libcudnn_cnn.so.9"],
        "libcudnn_cnn.so.9": ["libcudnn_ops.so.9"],
        "libcublas.so.13": ["libcublasLt.so.13"],
        "libnvJitLink.so.13": [],
        "libnvrtc.so.13": [],
        "libcupti.so.13": [],
    }
    for name, needed in needs.items():
        box.add(name, RUNPATH, "-Wl,-z,now,-z,relro", needs=needed)
    box.add("libcufft.so.12", needs=[box.shim.name], source=LOADS_IN_CONSTRUCTOR)
    for name in (*needs, "libnccl.so.2", "libcublasLt.so.13"):
        box.decoy(name)
    return box


@pytest.mark.parametrize("sanitizers", ["", "address,undefined", "thread"])
@pytest.mark.slow
def test_many_threads(tmp_path, sanitizers):
    flags = [f"-fsanitize={sanitizers}", "-fno-sanitize-recover=all", "-O1"] if sanitizers else []
    box = crowded_sandbox(tmp_path, flags)
    run("gcc", "-o", tmp_path / "stress", kit.HERE / "stress.c", "-pthread", "-ldl", *flags)
    kit.fake_driver(tmp_path / "stubs", stub=True), kit.fake_driver(tmp_path / "driver")
    env = {
        "LD_LIBRARY_PATH": f"{box.host}:{tmp_path}/stubs:{tmp_path}/driver",
        "GPU_SANDBOX_LOG": str(tmp_path / "log"),
        "GPU_SANDBOX_ALLOW": "libother," + "x" * 9000,
        "XLA_FLAGS": "--xla_dump_to=/tmp",
        "TSAN_OPTIONS": f"halt_on_error=1 suppressions={kit.HERE}/tsan.supp",
    }
    result = run(*kit.fixed_addresses(), tmp_path / "stress", box.root, env=env, timeout=120)
    assert result.stdout == "done\n"
    assert "Sanitizer" not in result.stderr
    assert len(result.stderr.splitlines()) == len(set(result.stderr.splitlines()))
