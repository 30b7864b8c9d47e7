"""How nvcc spells what cuda_compile.bzl asks for."""

load("@cuda_lock//:lock.bzl", "CUDA_VERSION")
load("//runtimes/cuda/private:capabilities.bzl", "gencode_flags")
load("//runtimes/cuda/private:capability_names.bzl", "order")

visibility("private")

_OUTPUTS = {
    "cubin": ["--cubin"],
    # An object records the name of a temporary file, which would otherwise hold the process ID.
    "object": ["--compile", "--objdir-as-tempdir"],
    "ptx": ["--ptx"],
    "relocatable": ["--device-c", "--objdir-as-tempdir"],
}

# rules_cuda turns these on for every target, and each has a feature that turns it off.
_DEFAULT_FEATURES = {
    "nvcc_extended_lambda": "--extended-lambda",
    "nvcc_relaxed_constexpr": "--expt-relaxed-constexpr",
}

def _escaped(text, special):
    return "".join(["\\" + each if each in special else each for each in text.elems()])

def _list_item(text):
    """`text` as one value of an nvcc option, which would split it at commas and drop its quotes."""
    return _escaped(text, '\\,"')

def _quote_define(define):
    """nvcc pastes a define into a shell command, between double quotes."""
    return _list_item(_escaped(define, "\\$`"))

def _check_path(path):
    if path != _escaped(path, '$`"'):
        fail("\nnvcc cannot take the path %s, since it hands $, ` and \" to a shell. Rename the file or folder." % path)

def _quote_folder(path):
    _check_path(path)
    return _list_item(path)

def _host_flags(options, toolchain_flags):
    """nvcc pastes a flag that it forwards into a shell command too."""

    # The host compiler sees the code that nvcc generates, which raises warnings of its own.
    kept = [word for word in toolchain_flags if word.startswith(("-Wa,", "-Wp,", "-Wno-")) or not word.startswith(("-W", "-pedantic", "-std="))]
    flags = ["-Xcompiler=" + _list_item("'%s'" % word.replace("'", "'\\''")) for word in kept + options.host_copts]
    if "nvcc_allow_unsupported_compiler" in options.features:
        flags.append("--allow-unsupported-compiler")
    return flags + ["-Wno-deprecated-gpu-targets"]

def _flags(options, toolchain_flags, kind, gpus):
    flags = _OUTPUTS[kind] + _host_flags(options, toolchain_flags)
    flags += gencode_flags(gpus.capabilities, gpus.ptx, code = "lto" if gpus.lto and kind == "relocatable" else "sm")
    flags += [flag for feature, flag in _DEFAULT_FEATURES.items() if feature not in options.disabled_features]
    if "cuda_device_debug" in options.features:
        flags.append("--device-debug")
    elif options.is_dbg:
        flags.append("--generate-line-info")

    # nvcc's default is C++17, which Thrust and CUB need, and the only later standard it has is C++20.
    standards = [word for word in toolchain_flags if word.startswith("-std=")]
    if standards and "++2" in standards[-1] and not [word for word in options.copts if word.startswith(("-std", "--std"))]:
        flags.append("-std=c++20")
    return flags + ["-Xptxas=" + flag for flag in options.ptxasopts] + options.copts + ["-x", "cu"]

NVCC = struct(
    name = "nvcc",
    check_path = _check_path,
    flags = _flags,
    host_flags = _host_flags,
    quote_define = _quote_define,
    quote_folder = _quote_folder,
    quote_include = "-I",
    # Names with internal linkage get a hash of the source's real path, or else a random number.
    seed_flags = ["-Xcudafe=--orig_src_path_name="] + (["--frandom-seed="] if order(CUDA_VERSION) >= order("12.9") else []),
    system_folders = lambda _options: [],
)
