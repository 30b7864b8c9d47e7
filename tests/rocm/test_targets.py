import pytest

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.vendors.rocm.targets import names, parse_list, recognise


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("gfx90a,gfx1100", ["gfx90a", "gfx1100"]),
        (" GFX1100; gfx90A  gfx1100,", ["gfx90a", "gfx1100"]),
        ("gfx90a-xnack+", ["gfx90a:xnack+"]),
        ("gfx942:xnack-:sramecc+", ["gfx942:sramecc+:xnack-"]),
        ("amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-", ["gfx90a:sramecc+:xnack-"]),
        ("gfx10-3-generic", ["gfx10-3-generic"]),
        ("all", []),
        ("gfx90a,all", []),
    ],
)
def test_spellings(text, expected):
    assert names(parse_list([text])) == expected


@pytest.mark.parametrize(
    "text", ["sm_80", "gfx", "1100", "gfx90a:xnack", "gfx90a:tgsplit+", "gfx90a:xnack+:xnack-"]
)
def test_what_is_no_target_is_refused_with_examples(text):
    with pytest.raises(GpuSandboxError, match=r"is not a GPU target.*gfx90a:xnack-"):
        parse_list([text])


@pytest.mark.parametrize(
    ("code", "gpu", "runs"),
    [
        ("gfx90a", "gfx90a:xnack+", True),
        ("gfx90a:xnack+", "gfx90a", True),
        ("gfx90a:xnack+", "gfx90a:sramecc+:xnack+", True),
        ("gfx90a:xnack+", "gfx90a:xnack-", False),
        ("gfx90a:sramecc-", "gfx90a:sramecc+:xnack-", False),
        ("gfx1030", "gfx1031", False),
        ("gfx11-generic", "gfx1151", True),
        ("gfx9-generic", "gfx906", True),
        ("gfx9-generic", "gfx90a", False),
        ("gfx9-4-generic", "gfx950", True),
        ("gfx1100", "gfx11-generic", False),
        ("gfx11-generic", "gfx1170", False),
        ("gfx11-7-generic", "gfx1172", True),
        ("gfx11-7-generic", "gfx1151", False),
        ("gfx13-generic", "gfx1310", True),
    ],
)
def test_which_code_runs_where(code, gpu, runs):
    assert recognise(code).runs_on(recognise(gpu)) == runs
