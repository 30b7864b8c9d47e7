"""The directory that nvcc and clang take for CUDA's installation."""

load("@cuda_lock//:lock.bzl", "REPOSITORIES", "TOOLKITS")
load("//rules:copy_to_directory.bzl", "copy_to_directory")

visibility("//runtimes/cuda")

def _targets(component, *names):
    return [REPOSITORIES[component].same_package_label(name) for name in names]

def toolkit(name):
    """nvcc finds its parts by its own place, so they must be in one directory.

    Args:
      name: The target.
    """
    srcs = _targets("cuda_compiler", "cuda_compiler", "header_files") + _targets("cuda_nvcc", "cuda_nvcc")
    for component in ["cuda_cccl", "cuda_crt", "cuda_cudart"]:
        srcs += _targets(component, "header_files")
    for component, target in {"cuda_cuobjdump": "cuda_cuobjdump", "cuda_nvdisasm": "cuda_nvdisasm", "cuda_profiler_api": "header_files"}.items():
        if component in TOOLKITS[""].offer["available"]:
            srcs += _targets(component, target)
    copy_to_directory(
        name = name,
        srcs = srcs,
        # Components that come from one toolkit folder all bring its headers.
        allow_overwrites = True,
        include_external_repositories = ["**"],
        replace_prefixes = {"lib/libnvvm.so*": "nvvm/lib64/libnvvm.so"},  # Where nvlink looks, for LTO.
        tags = ["manual"],
    )
