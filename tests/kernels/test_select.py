import ctypes
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from gpu_sandbox import GpuSandboxError
from gpu_sandbox.base.resources import load_data
from gpu_sandbox.vendors import embedding
from tests.support import run

TABLE = load_data("cuda/capabilities.bzl")["CAPABILITIES"]
VARIANTS = [name + s for name, row in TABLE.items() for s in ("", "a", "f") if not s or s in row]
IMAGES = [f"{kind}_{variant}" for kind in ("sm", "compute") for variant in VARIANTS]
# From NVIDIA's table of family-specific targets.
FAMILIES = [["10.0", "10.3", "10.7"], ["10.1"], ["11.0"], ["12.0", "12.1"]]
# The programming guide's "Binary Compatibility" leaves these out.
TEGRA = ["5.3", "6.2", "7.2", "8.7", "10.1", "11.0"]


def numbers(capability):
    return tuple(map(int, capability.rstrip("af").split(".")))


def select(library, source, device):
    library.gpu_kernels_select.restype = ctypes.POINTER(ctypes.c_char_p)
    kernels = ctypes.byref(ctypes.c_char.in_dll(library, "k_" + source.replace(".", "_")))
    image = library.gpu_kernels_select(kernels, *numbers(device))
    return image[0].decode() if image else None


@pytest.fixture(scope="module")
def each_alone(embed):
    return embed({name: [name] for name in IMAGES})


@pytest.mark.parametrize("image", IMAGES)
def test_every_image_on_every_device(each_alone, image):
    kind, variant = image.split("_")
    plain = variant.rstrip("af")
    later = [device for device in TABLE if numbers(device) >= numbers(plain)]
    if variant.endswith("a"):
        expected = [plain]
    elif variant.endswith("f"):
        (family,) = [family for family in FAMILIES if plain in family]
        expected = family[family.index(plain) :]
    elif kind == "compute":
        expected = later
    elif plain in TEGRA:
        expected = [plain]
    else:
        expected = [d for d in later if numbers(d)[0] == numbers(plain)[0] and d not in TEGRA]
    assert [device for device in TABLE if select(each_alone, image, device)] == expected


def test_the_best_image_wins_in_any_order(embed):
    names = "sm_8.0 sm_8.6 sm_9.0 sm_9.0a sm_10.0 sm_10.0f sm_12.0a compute_7.5 compute_9.0 compute_12.0f"
    library = embed({"up": names.split(), "down": names.split()[::-1]})
    expected = {
        "7.0": None,
        "7.5": "compute_75",
        "8.0": "sm_80",
        "8.6": "sm_86",
        "8.7": "compute_75",
        "8.9": "sm_86",
        "9.0": "sm_90a",
        "10.0": "sm_100f",
        "10.1": "compute_90",
        "10.3": "sm_100f",
        "11.0": "compute_90",
        "12.0": "sm_120a",
        "12.1": "compute_120f",
        "14.2": "compute_90",
    }
    for source in ("up", "down"):
        assert {device: select(library, source, device) for device in expected} == expected


@pytest.mark.real
def test_the_table_and_the_ptx_rules_agree_with_ptxas(each_alone, real_sandbox, tmp_path):
    ptxas = real_sandbox / "bin/ptxas"
    in_13_0 = [
        variant
        for variant in VARIANTS
        for row in [TABLE[variant.rstrip("af")]]
        if numbers(row.get("since", "0.0")) <= (13, 0) <= numbers(row.get("until", "13.0"))
    ]
    known = set(re.findall(r"'sm_(\w+)'", run(ptxas, "--help").stdout))
    assert {variant.replace(".", "") for variant in in_13_0} == known

    def accepts(variant, device):
        """A driver compiles for all that its device can do, which is the `a` target."""
        target = device.replace(".", "") + "a" * ("a" in TABLE[device])
        return (
            run(
                ptxas, f"-arch=sm_{target}", tmp_path / variant, "-o", "/dev/null", check=False
            ).returncode
            == 0
        )

    for variant in in_13_0:
        target = variant.replace(".", "")
        (tmp_path / variant).write_text(
            f".version 9.0\n.target sm_{target}\n.address_size 64\n.entry k() {{ ret; }}"
        )
    pairs = [(variant, device) for variant in in_13_0 for device in in_13_0 if device in TABLE]
    with ThreadPoolExecutor(2) as pool:
        accepted = dict(zip(pairs, pool.map(accepts, *zip(*pairs, strict=True)), strict=True))
    assert {(v, d): bool(select(each_alone, f"compute_{v}", d)) for v, d in pairs} == accepted


def test_two_sources_with_one_c_name_are_refused():
    with pytest.raises(GpuSandboxError, match=r"a_b\.cu: would be called k_a_b in C.*a/b\.cu"):
        embedding.code("k", [embedding.Source("a/b.cu", ()), embedding.Source("a_b.cu", ())])
