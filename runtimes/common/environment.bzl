"""The variables that point a runtime at a sandbox, as the loader, `run` and `activate` set them.

Each is set to `path` in the sandbox (by default its top), where the file `when` exists (by default
`path`). With `flag`, the path is added to a list of XLA flags instead.

Only literals may stand here: Python reads this file too.
"""

VARIABLES = {
    "cuda": {
        "CUDA_HOME": {"when": "lib/libnccl_ep.so.0"},
        # JAX prefers this to XLA_FLAGS and to pip's wheels, and Mosaic reads nothing else.
        "CUDA_ROOT": {},
        # Mosaic would open the one in pip's wheel, by its path.
        "MOSAIC_GPU_NVSHMEM_SO_PATH": {"path": "lib/libnvshmem_host.so.3"},
        "NCCL_EP_HOME": {"when": "lib/libnccl_ep.so.0"},
        "NCCL_EP_JIT_NVCC": {"path": "bin/nvcc", "when": "lib/libnccl_ep.so.0"},
        "NCCL_HOME": {"when": "lib/libnccl_ep.so.0"},
        "XLA_FLAGS": {"flag": "--xla_gpu_cuda_data_dir"},
    },
    "rocm": {
        "AMDGPU_ASIC_ID_TABLE_PATH": {"path": "share/libdrm/amdgpu.ids"},
        "HIPBLASLT_EXT_OP_LIBRARY_PATH": {"path": "lib/hipblaslt/library/hipblasltExtOpLibrary.dat"},
        "HIPBLASLT_TENSILE_LIBPATH": {"path": "lib/hipblaslt/library"},
        "HIP_DEVICE_LIB_PATH": {"path": "amdgcn/bitcode"},
        "MIOPEN_SYSTEM_DB_PATH": {"path": "share/miopen/db"},
        "ROCBLAS_TENSILE_LIBPATH": {"path": "lib/rocblas/library"},
        "ROCM_PATH": {},
    },
}
