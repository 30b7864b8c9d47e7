"""What frameworks use from CUDA at run time without saying so in their wheels' metadata."""

from gpu_sandbox.vendors.cuda.locking.request import Needs

_CUPY = (
    "cuda_cudart",
    "cuda_nvrtc",
    "libcublas",
    "libcufft",
    "libcurand",
    "libcusolver",
    "libcusparse",
    "libnvjitlink",
)

# By the name of the framework's package.
UNDECLARED = {
    # CuPy compiles its kernels at run time, with the headers under CUDA_PATH.
    "cupy-cuda12x": Needs("12", _CUPY, headers=True),
    "cupy-cuda13x": Needs("13", _CUPY, headers=True),
}

# Packages that are published only as source, with the name of their build for a CUDA.
PREBUILT = {"cupy": "cupy-cuda{major}x"}
