"""Real JAX with the real sandbox and no GPU. GPU_SANDBOX_TEST_PYTHON may name a Python 3.12+."""

import json
import os
import shutil
import sys

import pytest

from gpu_sandbox.spec.components import load_runtime
from tests.support import cli, run

pytestmark = [pytest.mark.wide, pytest.mark.real]

SCRIPT = """
import json, jax, jax.numpy as jnp
from jax._src.lib import cuda_versions
from jax.experimental import topologies

gpu = '''platform_name: "CUDA" gpu_device_info { cuda_compute_capability { major: 9 }
  core_count: 100 threads_per_warp: 32 threads_per_block_limit: 1024 threads_per_core_limit: 2048
  block_dim_limit_x: 65535 block_dim_limit_y: 65535 block_dim_limit_z: 65535 fpus_per_core: 128
  shared_memory_per_block: 49152 shared_memory_per_core: 49152 memory_bandwidth: 1000000000000
  registers_per_core_limit: 65536 registers_per_block_limit: 65536 l2_cache_size: 1000000
  clock_rate_ghz: 1 device_memory_size: 1000000000 }'''
[device] = topologies.get_topology_desc("test", "cuda", target_config=gpu, topology="1x1x1").devices
shape = jax.ShapeDtypeStruct((8,), jnp.float32, sharding=jax.sharding.SingleDeviceSharding(device))
jax.jit(jnp.cbrt).lower(shape).compile()
cuda_versions.cudnn_get_version(), cuda_versions.cusolver_get_version()
print(json.dumps([line[line.index("/"):-1] for line in open("/proc/self/maps") if "/" in line]))
"""


@pytest.mark.parametrize("with_wheels", [False, True])
def test_jax_compiles_for_a_gpu_and_its_modules_use_the_sandbox(
    real_sandbox, tmp_path_factory, with_wheels
):
    manifest = json.loads((real_sandbox / "manifest.json").read_text())
    versions = {name: entry["version"] for name, entry in manifest["components"].items()}
    folder = tmp_path_factory.getbasetemp() / "jax"
    if not folder.exists():
        base = os.environ.get("GPU_SANDBOX_TEST_PYTHON") or shutil.which("python3.12")
        run(base or sys.executable, "-m", "venv", folder)
    pip = folder / "bin/python", "-m", "pip", "install", "--no-compile"
    run(*pip, f"jax=={versions['libpjrt_cuda']}")
    run(*pip, "--no-deps", f"jax-cuda13-plugin=={versions['libpjrt_cuda']}")
    if with_wheels:
        run(*pip, f"jax-cuda13-pjrt=={versions['libpjrt_cuda']}", "nvidia-cuda-runtime==13.*")

    result = cli("run", real_sandbox, "--", folder / "bin/python", "-c", SCRIPT)
    owner = load_runtime("cuda").owner
    cuda = {path for path in json.loads(result.stdout) if owner(path) and "/libz." not in path}
    assert {os.path.dirname(path) for path in cuda} == {str(real_sandbox / "lib")}
    assert {"libcudart.so.13", "libcusolver.so.12", "libpjrt_cuda.so"} <= set(
        map(os.path.basename, cuda)
    )
    assert "Jax plugin configuration error" not in result.stderr
