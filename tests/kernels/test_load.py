import json
import sys
from pathlib import Path

import pytest

from tests.support import run, shared_library

# In a process of its own, since a driver stays loaded. Prints what each SOURCE:DEVICE gave.
LOADS = """
import ctypes, json, sys
library = ctypes.CDLL(sys.argv[1])
library.gpu_kernels_load.restype = ctypes.c_char_p
results = []
for source, device, size in (word.split(":") for word in sys.argv[2:]):
    error, chosen = ctypes.create_string_buffer(b"?" * 999), ctypes.POINTER(ctypes.c_char_p)()
    kernels = ctypes.byref(ctypes.c_char.in_dll(library, "k_" + source))
    module = library.gpu_kernels_load(kernels, int(device), ctypes.byref(chosen), error, ctypes.c_size_t(int(size)))
    context = ctypes.c_long()
    if module:
        ctypes.CDLL("libcuda.so.1").cuCtxGetCurrent(ctypes.byref(context))
    results.append([module.decode(), chosen[0].decode(), context.value] if module else error.value.decode())
print(json.dumps(results))
"""


@pytest.fixture(scope="module")
def load(embed, tmp_path_factory):
    source = Path(__file__).with_name("fake_driver.c").read_text()
    driver = shared_library(tmp_path_factory.mktemp("driver") / "libcuda.so.1", source)
    library = embed(
        {"both": ["sm_8.0", "compute_9.0"], "old": ["sm_8.6", "sm_10.0a"], "ptx": ["compute_7.5"]}
    )

    def load(*requests, named=driver.parent):
        env = {"GPU_SANDBOX_DRIVER": str(named)}
        return json.loads(
            run(sys.executable, "-c", LOADS, library._name, *requests, env=env).stdout
        )

    return load


def test_each_device_gets_its_image_in_its_context(load):
    assert load("both:0:999", "both:1:999") == [
        ["1 compute_9.0", "compute_90", 1],
        ["2 sm_8.0", "sm_80", 1],
    ]


def test_no_fit_names_the_device_and_what_is_embedded(load):
    assert load("old:0:999", "old:0:10") == [
        "old.cu: No image runs on device 0 (Fake 0, compute capability 9.0). Embedded: sm_86,"
        " sm_100a. Add 9.0 to the capabilities and build again.",
        "old.cu: N",
    ]


def test_the_drivers_refusals_are_explained(load):
    absent, too_new = load("both:7:999", "ptx:0:999")
    assert absent == "both.cu: Finding device 7 failed with FAKE_ERROR (101)."
    assert "The driver is older than this PTX" in too_new
    assert "Cannot open NVIDIA's driver: /no/such" in load("both:0:999", named="/no/such")[0]
