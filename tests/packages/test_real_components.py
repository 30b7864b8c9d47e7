"""The optional components and the headers of the shipped locks, with the real files."""

import pytest

from gpu_sandbox.spec.locks import shipped_versions
from tests.support import cli, compile_c

pytestmark = [pytest.mark.real, pytest.mark.wide]


@pytest.mark.parametrize("version", shipped_versions())
def test_cuda_runtime_h_compiles(tmp_path, version):
    words = ["--cuda", version, "--components", "cuda_cudart", "--without", "libpjrt_cuda"]
    cli("assemble", *words, "--headers", "--out", tmp_path / "sandbox")
    source = "#include <cuda_runtime.h>\nint version = CUDART_VERSION;"
    made = compile_c(tmp_path / "a.o", source, "-c", f"-I{tmp_path}/sandbox/include", "-MD")
    read = made.with_suffix(".d").read_text()
    assert f"{tmp_path}/sandbox/include/crt/host_config.h" in read


def test_the_optional_libraries_verify(tmp_path):
    names = "libcufile,libcurand,libcusparse_lt,libcutensor,libnpp,libnvfatbin,libnvjpeg"
    cli("assemble", "--components", names, "--without", "libpjrt_cuda", "--out", tmp_path / "box")
    assert "lib/libcusparseLt.so.0" in cli("verify", tmp_path / "box").stdout  # Its exception.
