"""What Python packages need of CUDA that neither their metadata nor their binaries show.

tools/gpu_sandbox/vendors/cuda/needs.py says what each field means. Only literals may stand here.
"""

FRAMEWORKS = {
    "cupy-cuda12x": {
        "components": ["cuda_cudart", "cuda_nvrtc", "libcublas", "libcufft", "libcurand", "libcusolver", "libcusparse"],
        "covers": ["nvmath-python"],
        "headers": True,
        "major": "12",
        "reason": "CuPy compiles its kernels at run time. It also links to cuTENSOR and NCCL, and works without them. Since 14.3 it calls its libraries through nvmath's bindings.",
    },
    "cupy-cuda13x": {
        "components": ["cuda_cudart", "cuda_nvrtc", "libcublas", "libcufft", "libcurand", "libcusolver", "libcusparse"],
        "covers": ["nvmath-python"],
        "headers": True,
        "major": "13",
        "reason": "As for cupy-cuda12x.",
    },
    "deepspeed": {
        "components": ["cuda_compiler"],
        "headers": True,
        "reason": "It compiles its operators with nvcc, and asks nvcc's version as it is imported.",
    },
    "flashinfer-python": {
        "components": ["cuda_compiler", "libcublas", "libcurand"],
        "headers": True,
        "reason": "It compiles its kernels with nvcc, and they include cuBLAS's and cuRAND's headers.",
    },
    "jax-cuda12-plugin": {"extra": "with-cuda", "major": "12", "reason": "XLA puts its libraries' names together at run time."},
    "jax-cuda13-plugin": {"extra": "with-cuda", "major": "13", "reason": "As for jax-cuda12-plugin."},
    "numba-cuda": {"extra": "cu{major}", "headers": True, "reason": "It compiles with NVVM and NVRTC, which it opens from Python."},
    "nvmath-python": {"extra": "cu{major}", "headers": True, "reason": "It compiles at run time, and opens its libraries from Python."},
    "tensorflow": {
        "extra": "and-cuda",
        "only_alone": True,
        "reason": "It puts its libraries' names together at run time. Beside another CUDA program it is usually there for the CPU.",
    },
}

# Packages that are published only as source, with the name of their build for a CUDA.
PREBUILT = {"cupy": "cupy-cuda{major}x"}
