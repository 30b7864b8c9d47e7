"""The targets of a component's repositories. Their generated BUILD files call these."""

load("@rules_cc//cc:cc_binary.bzl", "cc_binary")
load("@rules_cc//cc:cc_library.bzl", "cc_library")
load("//rules/private:component.bzl", "component", "unavailable")
load("//rules/private:sandbox.bzl", "by_architecture")
load("//rules/private:shipped_library.bzl", "shipped_library")
load("//runtimes/cuda:zlib.bzl", "ZLIB_COPTS", "ZLIB_LINKOPTS", "ZLIB_UNITS")
load(":choice.bzl", "component_data", "manifest_name")

_PUBLIC = ["//visibility:public"]

_FILES = {"cuda_nvcc": {
    "libdevice": "nvvm/libdevice/libdevice.10.bc",
    "nvlink": "bin/nvlink",
    "ptxas": "bin/ptxas",
}}

def _target_names(name):
    return [name, "component", "header_files", "headers", "licenses", "so_files"] + _FILES.get(name, {}).keys()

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

def unpacked_targets(name, version, roles):
    """The targets of one architecture's files.

    Args:
      name: The component.
      version: Its version.
      roles: Each unpacked path, to its role.
    """
    native.exports_files(roles.keys())
    files = {role: [path for path in roles if roles[path] == role] for role in ["runtime", "tool", "header", "license"]}
    if name == "zlib1g":
        files["runtime"] += _zlib()
    component(
        name = "component",
        component = manifest_name(name),
        version = version,
        spdx = component_data(name)["license"],
        index = "index.json",
        visibility = _PUBLIC,
        **files
    )
    groups = {
        name: files["runtime"] + files["tool"],
        "header_files": files["header"],
        "licenses": files["license"],
        "so_files": [path for path in files["runtime"] if path.startswith("lib/")],
    }
    for target, srcs in groups.items():
        native.filegroup(name = target, srcs = srcs, visibility = _PUBLIC)
    for target, path in _FILES.get(name, {}).items():
        if path in roles:
            native.alias(name = target, actual = path, visibility = _PUBLIC)
        else:
            message = "%s %s has no %s. Give the component an archive that has, with cuda.component." % (name, version, path)
            unavailable(name = target, message = message, tags = ["manual"], visibility = _PUBLIC)
    cc_library(
        name = "headers",
        hdrs = files["header"],
        includes = ["include"] + (["include/cccl"] if name == "cuda_cccl" else []),
        visibility = _PUBLIC,
    )

def hub_targets(name, repositories, missing):
    """Aliases that pick a component's repository by platform, so that only that one is fetched.

    Args:
      name: The component.
      repositories: Architecture to repository, for those that have the component.
      missing: What to say on the others.
    """
    unavailable(name = "missing", message = missing, tags = ["manual"])
    for target in _target_names(name):
        actual = {
            each: "@%s//:%s" % (repositories[each], target) if each in repositories else ":missing"
            for each in ["x86_64", "aarch64"]
        }
        native.alias(name = target, actual = by_architecture(**actual), visibility = _PUBLIC)
    if name == "cuda_cudart":
        cc_library(name = "cuda", deps = [":headers", "@cuda_cccl//:headers", "@cuda_crt//:headers"], visibility = _PUBLIC)
