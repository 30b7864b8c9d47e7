import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support import ROOT, toy_cuda

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_sandbox():
    """The default CUDA sandbox, as Bazel built it. Tests must not change it."""
    path = Path(os.environ.get("GPU_SANDBOX_TEST_DIR", ROOT / "bazel-bin/runtimes/cuda/sandbox"))
    if not (path / "manifest.json").exists():
        pytest.fail(f"{path} is not built. Run ./bazelw build //runtimes/cuda:sandbox.")
    return path.resolve()


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    """A fake CUDA in wheels, with its lock. Tests must not change it."""
    return toy_cuda.build(tmp_path_factory.mktemp("toy"))
