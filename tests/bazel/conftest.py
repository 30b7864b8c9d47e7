import pytest

from tests.support.bazel import Workspace, only_server


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    """A user's module, with one Bazel server for the test file. Give each test its own package."""
    folder = tmp_path_factory.mktemp("bazel")
    user = Workspace(folder / "user", folder / "output")
    user.module()
    with only_server():
        try:
            yield user
        finally:
            user.close()
