"""The targets of a component's repositories. Their generated BUILD files call these."""

load("@rules_cc//cc:cc_binary.bzl", "cc_binary")
load("@rules_cc//cc:cc_library.bzl", "cc_library")
load("//rules/private:shipped_library.bzl", "shipped_library")
load("//rules/private/sandbox:component.bzl", "unavailable", "unpacked_component")
load("//rules/private/sandbox:sandbox.bzl", "by_architecture")
load("//runtimes/cuda:components.bzl", "COMPONENTS")
load("//runtimes/cuda:zlib.bzl", "ZLIB_COPTS", "ZLIB_LINKOPTS", "ZLIB_UNITS")
load(":deferred.bzl", "deferred", "deferred_headers", "deferred_tool", "reachable")
load(":exported.bzl", "exported")

visibility("public")  # The BUILD files of generated repositories load it.

_PUBLIC = ["//visibility:public"]

_FILES = {
    "cuda_compiler": {"cicc": "nvvm/bin/cicc", "fatbinary": "bin/fatbinary", "link.stub": "bin/crt/link.stub"},
    "cuda_cuobjdump": {"cuobjdump": "bin/cuobjdump"},
    "cuda_nvcc": {"libdevice": "nvvm/libdevice/libdevice.10.bc", "nvlink": "bin/nvlink", "ptxas": "bin/ptxas"},
    "cuda_nvdisasm": {"nvdisasm": "bin/nvdisasm"},
}

def _target_names(name):
    return [name, "all_files", "component", "header_files", "headers", "licenses", "so_files", "static_libraries"] + _FILES.get(name, {}).keys()

def _zlib():
    old_glibc = Label("//runtimes/common:old_glibc.h")
    cc_library(
        name = "objects",
        srcs = ["src/" + unit for unit in ZLIB_UNITS],
        textual_hdrs = native.glob(["src/**/*.c", "src/**/*.h"], exclude = ["src/*.unit.c"]),
        copts = ZLIB_COPTS + ["-include", "$(execpath %s)" % old_glibc],
        additional_compiler_inputs = [old_glibc],
        features = ["-layering_check", "-parse_headers"],
        includes = ["src"],
        linkstatic = True,
        alwayslink = True,
    )
    cc_binary(
        name = "lib/libz.so.1",
        additional_linker_inputs = ["src/zlib.lds"],
        features = ["-default_link_libs"],
        linkopts = ["-s", "-Wl,-soname,libz.so.1", "-Wl,--version-script=$(execpath src/zlib.lds)"] + ZLIB_LINKOPTS,
        linkshared = True,
        deps = [":objects"],
    )
    shipped_library(name = "lib/shipped", src = "lib/libz.so.1")
    return ["lib/shipped"]

def unpacked_targets(name, found):
    """The targets of one architecture's files.

    Args:
      name: The component.
      found: What `actions/repository.py` says of it.
    """
    compiled = _zlib() if COMPONENTS.get(name, {}).get("sources") else []
    files = unpacked_component("component", found, compiled)
    native.exports_files([path for paths in files.values() for path in paths if path not in compiled])
    groups = {
        name: files["runtime"] + files["tool"],
        "all_files": [path for paths in files.values() for path in paths],
        "header_files": files["header"],
        "licenses": files["license"],
        "so_files": found["libraries"] + compiled,
        "static_libraries": [path for path in files["header"] if path.endswith(".a")],
    }
    for target, srcs in groups.items():
        native.filegroup(name = target, srcs = srcs, visibility = _PUBLIC)
    for target, path in _FILES.get(name, {}).items():
        if path in found["roles"]:
            native.alias(name = target, actual = path, visibility = _PUBLIC)
        else:
            message = "%s %s has no %s. Give the component an archive that has, with cuda.component." % (name, found["version"], path)
            unavailable(name = target, message = message, tags = ["manual"], visibility = _PUBLIC)
    cc_library(
        name = "headers",
        hdrs = [path for path in files["header"] if path.startswith("include/")],
        includes = ["include"] + (["include/cccl"] if name == "cuda_cccl" else []),
        visibility = _PUBLIC,
    )
    for target in _target_names(name):
        reachable(name = target + ".reachable", actual = target, tags = ["manual"], visibility = _PUBLIC)

def hub_targets(name, repositories, missing, included):
    """Targets that pick a component's repository by platform, so that only that one is fetched.

    Args:
      name: The component.
      repositories: Architecture to repository, for those that have the component.
      missing: What to say on the others.
      included: The repositories of the components whose headers go with its own.
    """
    unavailable(name = "missing", message = missing, tags = ["manual"], visibility = _PUBLIC)
    for target in _target_names(name):
        actual = {
            each: str(native.package_relative_label("@%s//:%s.reachable" % (repositories[each], target) if each in repositories else ":missing"))
            for each in ["x86_64", "aarch64"]
        }
        is_tool = _FILES.get(name, {}).get(target) in COMPONENTS.get(name, {}).get("tools", [])
        kind = deferred_headers if target == "headers" else deferred_tool if is_tool else deferred
        kind(name = target, actual = by_architecture(**actual), visibility = _PUBLIC)
    if name == "cuda_cudart":
        exported(name = "cuda", deps = [":headers"] + ["@%s//:headers" % each for each in included], visibility = _PUBLIC)
