"""The targets that give a C++ program a component's headers and libraries, sealed."""

load("@cuda_lock//:lock.bzl", "REPOSITORIES", "TOOLKITS")
load("@rules_cc//cc:find_cc_toolchain.bzl", "CC_TOOLCHAIN_ATTRS", "find_cc_toolchain", "use_cc_toolchain")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load("//runtimes/cuda:components.bzl", "COMPONENTS")

visibility("//runtimes/cuda")

# The shim seals the folder that it is in, so every target puts its libraries in this one, below
# Bazel's _solib folder. A program's runfiles then hold just the components that it links to.
_FOLDER = "gpu_sandbox_cuda/"

def _is_plugin(name, optional):
    """Whether a library is only for another to open, as NVSHMEM's transports are."""
    return not name.startswith("lib") or name.startswith(tuple([pattern.removeprefix("lib/").partition("*")[0] for pattern in optional]))

def _sealed_libraries_impl(ctx):
    cc_toolchain = find_cc_toolchain(ctx)
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = cc_toolchain)
    libraries = [
        cc_common.create_library_to_link(
            actions = ctx.actions,
            cc_toolchain = cc_toolchain,
            feature_configuration = features,
            dynamic_library = file,
            dynamic_library_symlink_path = _FOLDER + file.basename,
        )
        for file in ctx.files.srcs
    ]

    linked = [each for each in libraries if not _is_plugin(each.dynamic_library.basename, ctx.attr.optional)]

    # LD_LIBRARY_PATH comes before a DT_RUNPATH, which NVIDIA's libraries have, but after a DT_RPATH.
    # So the program gets a DT_RPATH, and itself needs every library that another one may need.
    flags = ["-Wl,--disable-new-dtags", "-Wl,--push-state,--no-as-needed"]
    flags += ["-l:" + each.dynamic_library.basename for each in linked] + ["-Wl,--pop-state"]
    linker_input = cc_common.create_linker_input(owner = ctx.label, libraries = depset(linked), user_link_flags = flags)
    own = CcInfo(linking_context = cc_common.create_linking_context(linker_inputs = depset([linker_input])))
    runfiles = ctx.runfiles([each.dynamic_library for each in libraries])
    return [
        DefaultInfo(runfiles = runfiles.merge_all([dep[DefaultInfo].default_runfiles for dep in ctx.attr.deps])),
        cc_common.merge_cc_infos(direct_cc_infos = [own], cc_infos = [dep[CcInfo] for dep in ctx.attr.deps]),
    ]

_sealed_libraries = rule(
    implementation = _sealed_libraries_impl,
    attrs = CC_TOOLCHAIN_ATTRS | {
        "deps": attr.label_list(providers = [CcInfo]),
        "optional": attr.string_list(doc = "Patterns of the files that need a library which the host may lack."),
        "srcs": attr.label_list(doc = "Shared libraries, each named as its soname.", allow_files = True),
    },
    fragments = ["cpp"],
    provides = [CcInfo],
    toolchains = use_cc_toolchain(),
)

def link_targets(name, shim):
    """Declares a target for each component that the package has none for yet.

    Args:
      name: The private target that links the shim.
      shim: The shim's shared library.
    """
    _sealed_libraries(name = name, srcs = [shim], tags = ["manual"], visibility = ["//visibility:private"])
    for component, data in (COMPONENTS | TOOLKITS[""].declared).items():
        # A program cannot hold two versions of one library, nor link to a stand-in for the driver.
        if native.existing_rule(component) or data.get("replaces") or data.get("library_dir", "lib") != "lib":
            continue
        headers = REPOSITORIES[component].same_package_label("headers")
        if not data.get("families"):
            native.alias(name = component, actual = headers, tags = ["manual"])
            continue

        # Every library's headers include the CUDA runtime's, and take its pointers and streams.
        base = [name, Label("@cuda_cudart//:cuda")] if component == "cuda_cudart" else ["cuda_cudart"]
        _sealed_libraries(
            name = component,
            srcs = [REPOSITORIES[component].same_package_label("so_files")],
            optional = [file for each in data.get("exceptions", []) if "missing-library" in each["rules"] for file in each["files"]],
            deps = [headers] + base + [each for each in data.get("requires", []) if each not in base],
            tags = ["manual"],
        )
