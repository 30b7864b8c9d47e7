"""The C functions that a hip_kernels target brings. Each image holds its own target's name."""

import ctypes
import itertools
import sys

import pytest

from gpu_sandbox.vendors import embedding
from gpu_sandbox.vendors.rocm.embedding import image
from gpu_sandbox.vendors.rocm.targets import recognise
from tests.rocm import real
from tests.rocm.builders import put
from tests.support import ROOT, run, shared_library

SOURCES = {
    "many": [
        "gfx11-generic",
        "gfx1100",
        "gfx9-generic:xnack-",
        "gfx90a",
        "gfx90a:sramecc+:xnack+",
        "gfx90a:xnack+",
        "gfx90a:xnack-",
        "gfx942:sramecc+",
        "gfx9-4-generic:sramecc+:xnack-",
    ],
    "few": ["gfx1100", "gfx906"],
}
LOAD = """
import ctypes, sys
library, *runtime = [ctypes.CDLL(path) for path in sys.argv[3:]]
library.hip_kernels_load.restype = ctypes.c_char_p
error, device = ctypes.create_string_buffer(1024), ctypes.c_int(0)
kernels = ctypes.byref(ctypes.c_char.in_dll(library, "k_" + sys.argv[1]))
module = library.hip_kernels_load(kernels, int(sys.argv[2]), None, error, ctypes.c_size_t(1024))
for each in runtime:
    each.hipGetDevice(ctypes.byref(device))
assert device.value == 0 and bool(module) != bool(error.value)
print((module or error.value).decode(), end="")
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernels")
    sources = [
        embedding.Source(f"{name}.hip", tuple(image(str(put(folder / t, t)), t) for t in targets))
        for name, targets in SOURCES.items()
    ]
    flags = ["-Wall", "-Wextra", "-Werror", f"-I{ROOT}/runtimes/common/kernels", "-ldl"]
    own = ROOT.glob("runtimes/rocm/kernels/*.c")
    return shared_library(folder / "k.so", embedding.code("k", sources), *own, *flags)


@pytest.fixture(scope="module")
def fake_runtime(tmp_path_factory):
    folder = real.locked(tmp_path_factory.mktemp("hip"), "libamdhip64-dev")
    source = (ROOT / "tests/rocm/fake_hip.c").read_text()
    flags = ["-D__HIP_PLATFORM_AMD__", f"-I{folder}/usr/include"]
    return shared_library(folder / "libamdhip64.so.6", source, *flags)


def select(library, gpu):
    loaded = ctypes.CDLL(str(library))
    loaded.hip_kernels_select.restype = ctypes.POINTER(ctypes.c_char_p)  # The name comes first.
    kernels = ctypes.byref(ctypes.c_char.in_dll(loaded, "k_many"))
    chosen = loaded.hip_kernels_select(kernels, gpu.encode())
    return chosen[0].decode() if chosen else None


@pytest.mark.parametrize(
    ("gpu", "expected"),
    [
        ("gfx1100", "gfx1100"),
        ("gfx1151", "gfx11-generic"),
        ("gfx1170", None),
        ("gfx90a:sramecc+:xnack-", "gfx90a:xnack-"),
        ("gfx90a:sramecc-:xnack+", "gfx90a:xnack+"),
        ("gfx90a:sramecc+:xnack+", "gfx90a:sramecc+:xnack+"),
        ("gfx90a", "gfx90a"),
        ("gfx942:sramecc+:xnack-", "gfx942:sramecc+"),
        ("gfx942:sramecc-:xnack-", None),
        ("gfx950:sramecc+:xnack-", "gfx9-4-generic:sramecc+:xnack-"),
        ("gfx906:sramecc+:xnack-", "gfx9-generic:xnack-"),
        ("gfx906:sramecc+:xnack+", None),
        ("", None),
        ("gfx1100" * 99, None),
    ],
)
def test_the_most_specific_code_that_runs_is_chosen(library, gpu, expected):
    assert select(library, gpu) == expected


def test_selection_agrees_with_pruning(library):
    processors = ["900", "906", "908", "90a", "90c", "942", "950", "1030", "1100", "1153", "1171"]
    for parts in itertools.product(processors, "+-", "+-"):
        gpu = "gfx{}:sramecc{}:xnack{}".format(*parts)
        running = [name for name in SOURCES["many"] if recognise(name).runs_on(recognise(gpu))]
        assert select(library, gpu) in (running or [None])


@pytest.mark.real
@pytest.mark.parametrize(
    ("source", "device", "said"),
    [
        ("many", 0, "0 gfx90a:xnack-"),
        ("many", 1, "1 gfx11-generic"),
        ("many", 3, "many.hip: hipGetDeviceProperties failed on device 3 with FAKE_ERROR (101)."),
        ("few", 2, "few.hip: hipModuleLoadData failed on device 2 with FAKE_ERROR (200)."),
        (
            "few",
            0,
            "few.hip: No code object runs on device 0 (gfx90a:sramecc+:xnack-). Embedded: gfx1100, gfx906. "
            "Add gfx90a to gpu_targets and build again.",
        ),
    ],
)
def test_loading_through_a_fake_runtime(library, fake_runtime, source, device, said):
    assert run(sys.executable, "-c", LOAD, source, device, library, fake_runtime).stdout == said


def test_loading_without_a_runtime_says_so(library):
    said = run(sys.executable, "-c", LOAD, "few", 0, library).stdout
    assert said == "few.hip: No HIP runtime is loaded. Link to libamdhip64, or open it first."
