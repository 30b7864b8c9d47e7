"""Builds the shim that seals one vendor's libraries."""

load("@rules_cc//cc:cc_binary.bzl", "cc_binary")
load("@rules_cc//cc:cc_library.bzl", "cc_library")
load("//rules/private:macros.bzl", "helper_attrs")  # buildifier: disable=bzl-visibility
load("//rules/private:shipped_library.bzl", "shipped_library")  # buildifier: disable=bzl-visibility
load("//rules/private:tool.bzl", "TOOLCHAIN", "run_tool")  # buildifier: disable=bzl-visibility
load(":native.bzl", "COPTS", "OWN_FILES", "SHARED_LINKOPTS", "SHIM_LINKOPTS")

_LIBDL = Label(":libdl.so.2")

def _native_config_impl(ctx):
    source = ctx.actions.declare_file(ctx.label.name + ".c")
    run_tool(
        ctx,
        action = "shim_config",
        request = {"out": source.path, "runtime": ctx.attr.runtime},
        inputs = [],
        outputs = [source],
        mnemonic = "GpuShimConfig",
        progress_message = "Writing the tables of %{label}",
    )
    return [DefaultInfo(files = depset([source]))]

native_config = rule(
    implementation = _native_config_impl,
    doc = "Writes the C tables of a runtime's shim, or of the loader. Private to this module.",
    attrs = {"runtime": attr.string(doc = "The runtime whose shim it is for; empty for the loader.")},
    toolchains = [TOOLCHAIN],
)

def shared_object(name, deps, linkopts = [], **kwargs):
    """Links `deps` into a shared library whose soname is `name`. Private to this module.

    Args:
      name: The file name and soname.
      deps: Libraries with `alwayslink`.
      linkopts: Flags beyond those of every such library.
      **kwargs: Common attributes.
    """
    cc_binary(
        name = name,
        deps = deps,
        additional_linker_inputs = [_LIBDL],
        linkopts = ["-Wl,-soname," + name, "$(location %s)" % _LIBDL] + SHARED_LINKOPTS + linkopts,
        linkshared = True,
        linkstatic = True,
        **kwargs
    )

def shim_library(name, runtime, visibility = None, **kwargs):
    """Builds a runtime's shim from the shared core and the runtime's component data.

    Args:
      name: The target whose one output is the shared object `runtime["shim"]`. `<name>_lib` is the
        same code as a cc_library.
      runtime: The `RUNTIME` of a components.bzl.
      visibility: Of `<name>` and `<name>_lib`.
      **kwargs: Common attributes, such as `tags` and `testonly`.
    """
    private = helper_attrs(kwargs)
    native_config(name = name + "_config", runtime = runtime["name"], **private)
    cc_library(
        name = name + "_lib",
        srcs = [name + "_config"],
        copts = COPTS,
        linkopts = ["-ldl"],
        # The tables and the core refer to each other, so neither can be a shared library alone.
        linkstatic = True,
        alwayslink = True,
        deps = [Label(":shim_core")],
        visibility = visibility,
        **kwargs
    )
    shared_object(name = runtime["shim"], deps = [name + "_lib"], linkopts = SHIM_LINKOPTS, **private)
    shipped_library(name = name, src = runtime["shim"], visibility = visibility, **kwargs)

def own_files(runtime, shim):
    """What is compiled for every sandbox. Private to this module.

    Args:
      runtime: The `RUNTIME` of a components.bzl.
      shim: The target of the runtime's shim.

    Returns:
      Each target, with the path of its file in the sandbox.
    """
    return {
        shim if name == "shim" else Label(":shipped_" + name): file["path"].format(shim = runtime["shim"])
        for name, file in OWN_FILES.items()
    }
