"""The targets that link a program to the driver's libraries, which stay the host's."""

load("@cuda_lock//:lock.bzl", "REPOSITORIES", "TOOLKITS")
load("@rules_cc//cc:find_cc_toolchain.bzl", "CC_TOOLCHAIN_ATTRS", "use_cc_toolchain")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load("//rules/private/python:tool.bzl", "TOOLCHAIN")
load("//rules/private/sandbox:sandbox.bzl", "by_architecture")
load(":exported.bzl", "exporting")
load(":linking.bzl", "LINK_FOLDER", "library_to_link", "link_stub")

visibility("//runtimes/cuda")

def _driver_library_impl(ctx):
    # Under a name that no program asks for, the dynamic loader cannot take it for the driver.
    name = ctx.label.name + ".ifso"
    stub = link_stub(ctx, name, ctx.attr.soname, headers = [file for file in ctx.files.hdrs if file.dirname.endswith("include")], prefix = ctx.attr.prefix)
    library = library_to_link(ctx, interface_library = stub, interface_library_symlink_path = LINK_FOLDER + name)
    return exporting(ctx, [cc_common.create_linker_input(owner = ctx.label, libraries = depset([library]))])

_driver_library = rule(
    implementation = _driver_library_impl,
    attrs = CC_TOOLCHAIN_ATTRS | {
        "architecture": attr.string(),
        "deps": attr.label_list(providers = [CcInfo]),
        "hdrs": attr.label_list(doc = "The headers that declare its functions.", allow_files = True),
        "prefix": attr.string(doc = "What their names start with."),
        "soname": attr.string(),
    },
    fragments = ["cpp"],
    provides = [CcInfo],
    toolchains = [TOOLCHAIN] + use_cc_toolchain(),
)

# buildifier: disable=unnamed-macro
def driver_targets():
    """Declares `cuda_driver` and `nvml`."""
    common = {"architecture": by_architecture("x86_64", "aarch64"), "tags": ["manual"]}
    components = ["cuda_cudart"] + [each for each in ["cuda_profiler_api"] if each in TOOLKITS[""].offer["available"]]
    _driver_library(
        name = "cuda_driver",
        hdrs = [REPOSITORIES[each].same_package_label("header_files") for each in components],
        prefix = "cu",
        soname = "libcuda.so.1",
        deps = [Label("@cuda_cudart//:cuda")],
        **common
    )
    nvml = REPOSITORIES["cuda_nvml_dev"]
    _driver_library(
        name = "nvml",
        hdrs = [nvml.same_package_label("header_files")],
        prefix = "nvml",
        soname = "libnvidia-ml.so.1",
        deps = [nvml.same_package_label("headers")],
        **common
    )
