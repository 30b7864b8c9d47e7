"""The targets of `@cuda`: rules_cuda's names for those of this module."""

load("@cuda_lock//:lock.bzl", "REPOSITORIES")
load("//rules/private/sandbox:component.bzl", "unavailable")

visibility("public")  # The BUILD file of a generated repository loads it.

# Each of rules_cuda's components, to ours.
_COMPONENTS = {
    "cccl": "cuda_cccl",
    "crt": "cuda_crt",
    "cublas": "libcublas",
    "cudart": "cuda_cudart",
    "cufft": "libcufft",
    "cufile": "libcufile",
    "cupti": "cuda_cupti",
    "curand": "libcurand",
    "cusolver": "libcusolver",
    "cusparse": "libcusparse",
    "npp": "libnpp",
    "nvcc": "cuda_compiler",
    "nvjitlink": "libnvjitlink",
    "nvjpeg": "libnvjpeg",
    "nvml": "cuda_nvml_dev",
    "nvrtc": "cuda_nvrtc",
    "nvtx": "cuda_nvtx",
    "nvvm": "cuda_nvcc",
}

# Each target of //runtimes/cuda, to its further names.
_LIBRARIES = {
    "cuda_cudart": ["cuda_runtime"],
    "cuda_cudart_static": ["cuda_runtime_static"],
    "cuda_cupti": ["nvperf_host", "nvperf_target"],
    "cuda_driver": ["cuda"],
    "cuda_nvtx": ["nvtx3"],
    "libnpp": ["npp" + each for each in ["c", "i", "ial", "icc", "idei", "if", "ig", "im", "ist", "isu", "itc", "s"]],
    "libnvjitlink": ["nvJitLink"],
    "nvml": ["nvml"],
    "toolkit": ["compiler_deps", "cuda_all_files", "nvcc_all_files"],
}

# Each component, to targets of its repository that keep their names.
_FILES = {
    "cuda_compiler": ["cicc", "fatbinary", "link.stub"],
    "cuda_cuobjdump": ["cuobjdump"],
    "cuda_nvcc": ["libdevice", "nvlink", "ptxas"],
    "cuda_nvdisasm": ["nvdisasm"],
}

_RUNTIME_HEADERS = ["cub", "cuda_headers", "cudart_headers", "libcudacxx", "no_cuda_runtime", "thrust"]

_STATIC = ["cufft_static", "cufft_static_nocallback", "cufftw_static", "nvjitlink_static", "nvjpeg_static"]

# buildifier: disable=unnamed-macro
def rules_cuda_names():
    """Declares them all."""
    ours = Label("//runtimes/cuda:toolkit").same_package_label
    aliases = {}
    for name, component in _COMPONENTS.items():
        hub = REPOSITORIES[component].same_package_label
        aliases |= {name + "_all_files": hub("all_files"), name + "_headers": hub("headers"), name + "_license": hub("licenses")}
        if name not in ("nvcc", "nvvm"):
            aliases[name] = ours(component)
    aliases |= {name: ours(target) for target, names in _LIBRARIES.items() for name in names}
    aliases |= {name: REPOSITORIES[component].same_package_label(name) for component, names in _FILES.items() for name in names}
    aliases |= {name: Label("@cuda_cudart//:cuda") for name in _RUNTIME_HEADERS}
    aliases["libdevice.10.bc"] = aliases["libdevice"]

    common = {"tags": ["manual"], "visibility": ["//visibility:public"]}
    for name, actual in aliases.items():
        native.alias(name = name, actual = actual, **common)
    for name in _STATIC:
        shared = name.partition("_")[0].removesuffix("w")
        unavailable(name = name, message = "NVIDIA's wheels have no static %s. Use @cuda//:%s, which is sealed." % (shared, shared), **common)
    unavailable(name = "nvcc", message = "nvcc works only among its parts. Use bin/nvcc in the directory @rules_gpu_sandbox//runtimes/cuda:toolkit.", **common)
