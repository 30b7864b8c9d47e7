import pytest

from tests.clients.fake_jax import Machine


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)
