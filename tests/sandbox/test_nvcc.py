"""Each lock's nvcc, in a sandbox, links a program with no flag for a folder."""

import pytest

from tests.support import cli, run

pytestmark = pytest.mark.wide

SOURCE = """
#include <nvFatbin.h>
__global__ void kernel() {}
int main() { unsigned major, minor; nvFatbinVersion(&major, &minor); return major != 13; }
"""


@pytest.mark.parametrize("version", ["13.0", "13.5"])
def test_it_finds_the_runtime_and_the_libraries(tmp_path, version):
    choice = "--components=cuda_compiler,libnvfatbin", "--without=libpjrt_cuda", "--headers"
    cli("assemble", "--cuda", version, *choice, "--out", tmp_path / "sandbox")
    (tmp_path / "a.cu").write_text(SOURCE)
    run("sandbox/bin/nvcc", "-rdc=true", "a.cu", "-lnvfatbin", cwd=tmp_path)
    assert not cli("run", "sandbox", "./a.out", cwd=tmp_path).stderr
