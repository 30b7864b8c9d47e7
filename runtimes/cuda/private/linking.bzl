"""Files that only the linker reads."""

load("@rules_cc//cc:find_cc_toolchain.bzl", "find_cc_toolchain")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("//rules/private/python:tool.bzl", "run_tool")

visibility("private")

# Below Bazel's _solib folder. It holds none of NVIDIA's code.
LINK_FOLDER = "gpu_sandbox_link/"

def link_stub(ctx, name, soname, libraries = [], headers = [], prefix = ""):
    """Declares a shared library that has only the names of functions.

    Args:
      ctx: The context of a rule that has `architecture` and the Python toolchain.
      name: Its file name.
      soname: What a program that is linked to it asks for.
      libraries: It has the functions that these Files export,
      headers: and those that these declare,
      prefix: if they start with this and a capital letter.

    Returns:
      The File.
    """
    stub = ctx.actions.declare_file("%s.link/%s" % (ctx.label.name, name))
    run_tool(
        ctx,
        action = "link_stub",
        request = {
            "architecture": ctx.attr.architecture,
            "headers": [file.path for file in headers],
            "libraries": [file.path for file in libraries],
            "out": stub.path,
            "prefix": prefix,
            "soname": soname,
        },
        inputs = headers + libraries,
        outputs = [stub],
        mnemonic = "LinkStub",
        progress_message = "Writing a link stub for %{label}",
    )
    return stub

def library_to_link(ctx, **kwargs):
    """`cc_common.create_library_to_link`, for a rule that has the C++ toolchain."""
    cc_toolchain = find_cc_toolchain(ctx)
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = cc_toolchain)
    return cc_common.create_library_to_link(actions = ctx.actions, cc_toolchain = cc_toolchain, feature_configuration = features, **kwargs)
