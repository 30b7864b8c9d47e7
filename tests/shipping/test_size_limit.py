import pytest

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.model import size_limit


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("2.5GB", 2_500_000_000),
        (" 900\u00a0MiB\n", 900 << 20),
        ("1.1g", 1_100_000_000),
        ("2Gi", 2 << 30),
        (".5 kB", 500),
        ("4096", 4096),
        ("10 bytes", 10),
    ],
)
def test_sizes(text, size):
    assert size_limit.parse(text) == size


@pytest.mark.parametrize(
    "text", ["", "GB", "2,5GB", "1,000MB", "-1GB", "2.5", "1e9", "3 GBs", "9" * 99]
)
def test_what_is_no_size(text):
    with pytest.raises(GpuSandboxError, match="is not a size"):
        size_limit.parse(text)


def test_the_limit_is_inclusive_and_the_largest_files_are_named(tmp_path):
    for size in range(1, 13):
        (tmp_path / f"f{size}").write_bytes(bytes(size))
    size_limit.check(tmp_path, "78")
    with pytest.raises(GpuSandboxError, match="holds 78 B, which is 1 B over") as caught:
        size_limit.check(tmp_path, "77")
    names = [line.split()[-1] for line in caught.value.remedy.splitlines()[1:]]
    assert names == [f"f{size}" for size in range(12, 2, -1)]
