"""How clang spells what cuda_compile.bzl asks for."""

load("//runtimes/cuda:capabilities.bzl", "CAPABILITIES")
load("//runtimes/cuda/private:capability_names.bzl", "order", "sm_name")

visibility("private")

_OUTPUTS = {
    "cubin": ["--cuda-device-only", "-c"],
    "object": ["-c"],
    "ptx": ["--cuda-device-only", "-S"],
    "relocatable": ["-fgpu-rdc", "-c"],
}

def _as_is(text):
    return text

def _gpu_flags(gpus):
    every = sorted({each: None for each in gpus.capabilities + gpus.ptx}, key = order)
    flags = ["--offload-arch=sm_" + sm_name(each) for each in every]
    flags += ["--no-cuda-include-ptx=all"] + ["--cuda-include-ptx=sm_" + sm_name(each) for each in gpus.ptx]

    # clang 22 takes CUDA 13 for 12.9, whose PTX lacks the GPUs that came with 13.0.
    if [each for each in every if CAPABILITIES[each.rstrip("af")].get("since") == "13.0"]:
        flags.append("--cuda-feature=+ptx90")
    return flags

def _flags(options, toolchain_flags, kind, gpus):
    # Only the old driver writes objects that nvlink can link.
    flags = _OUTPUTS[kind] + ["--cuda-path=" + options.toolkit.path, "--no-offload-new-driver", "-Wno-unknown-cuda-version"]

    # Thrust and CUB need C++17.
    flags += ["-std=c++17"] + [word for word in toolchain_flags if not word.startswith("-std=") or "++2" in word or word.endswith("++17")]
    flags += _gpu_flags(gpus)
    flags += ["-g", "--cuda-noopt-device-debug"] if "cuda_device_debug" in options.features else ["-Xarch_device", "-O3"]
    flags += [word for flag in options.ptxasopts for word in ("-Xcuda-ptxas", flag)]
    return flags + options.host_copts + options.copts + ["-Qunused-arguments", "-x", "cuda"]

def _system_folders(options):
    # clang's own search would try a CUDA in /usr/include before the toolkit, and a toolchain's
    # C++ library before its wrappers of that library.
    wrappers = [folder + "/cuda_wrappers" for folder in options.builtin_folders if "/clang/" in folder and folder.endswith("/include")]
    return wrappers + [options.toolkit.path + "/include", options.toolkit.path + "/include/cccl", options.clang_headers[0].dirname]

CLANG = struct(
    name = "clang",
    check_path = _as_is,
    flags = _flags,
    gpu_flags = _gpu_flags,
    quote_define = _as_is,
    quote_folder = _as_is,
    quote_include = "-iquote",
    # Names with internal linkage get this, which would be a hash of the source's real path.
    seed_flags = ["-cuid="],
    system_folders = _system_folders,
)
