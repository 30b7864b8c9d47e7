import zipfile

import pytest

from gpu_sandbox.base.files import sha256_of
from tests.support import shared_library
from tests.support.bazel import Workspace, only_server
from tests.support.cuda import copy_example


def own_components(folder):
    """`libouter`, whose first library finds its second as NVIDIA's do, and a wheel of headers."""
    inner = shared_library(folder / "outer/lib/libinner.so.1", "int inner(void) { return 7; }")
    source = "int inner(void); int outer(void) { return inner(); }"
    runpath = "-Wl,--enable-new-dtags,-rpath,$ORIGIN"
    shared_library(folder / "outer/lib/libouter.so.1", source, inner, runpath)
    wheel = folder / "tiles-1.0-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("tiles/source/include/tiles/tile.h", "enum { TILE = 16 };")
    return f"""
cuda.component(name = "libouter", families = ["libinner", "libouter"], path = "outer")
cuda.component(name = "tiles", headers = "include", urls = ["{wheel.as_uri()}"], sha256 = "{sha256_of(wheel)}")
"""


@pytest.fixture(scope="package")
def module(tmp_path_factory):
    """A copy of examples/cuda_rules. Give each test its own package."""
    folder = tmp_path_factory.mktemp("bazel")
    user = Workspace(folder / "user", folder / "output")
    copy_example(user, "cuda_rules", own_components(user.path))
    with only_server():
        try:
            yield user
        finally:
            user.close()
