"""Who makes a sandbox's packages, and what vulnerability databases call them.

Only literals may stand here: Python reads this file.
"""

# By runtime, the first row whose `components` patterns fit. `cpe` is the vendor and product in the
# National Vulnerability Database, which lists the toolkit's libraries by the toolkit's release.
SUPPLIERS = {
    "cuda": [
        {"components": ["libpjrt_cuda"], "name": "The JAX Authors"},
        {"components": ["xla_headers"], "name": "The TensorFlow Authors"},
        {"components": ["zlib1g"], "name": "The zlib-ng project"},
        {
            "components": ["cuda_*", "libcublas", "libcufft", "libcufile", "libcurand", "libcusolver", "libcusparse", "libnpp", "libnvfatbin", "libnvjitlink", "libnvjpeg"],
            "cpe": "nvidia:cuda_toolkit",
            "name": "NVIDIA Corporation",
        },
        {"components": ["*"], "name": "NVIDIA Corporation"},
    ],
    "rocm": [
        {"components": ["kernels", "libpjrt_rocm", "llvm", "system_libraries"], "name": ""},
        {"components": ["*"], "name": "Advanced Micro Devices, Inc."},
    ],
}

# Archives of which only another project's sources are used, by their SHA-256.
EMBEDDED = {
    # The Python package zlib-ng 1.1.0.
    "08a3a8468d4f130e3dc80d28ec42fcc7a878a57dfed616233e791066327d78a3": {
        "cpe": "zlib-ng:zlib-ng",
        "name": "zlib-ng",
        # Conan's name for these sources. Of the kinds of URL for a C library, trivy reads no other.
        "purl": "pkg:conan/zlib-ng",
        "version": "2.3.3",
    },
}

# The number of each release of Debian. Scanners go by that.
DEBIAN_RELEASES = {"bookworm": "12", "bullseye": "11", "forky": "14", "trixie": "13"}
