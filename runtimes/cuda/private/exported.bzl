"""A C++ library that offers the headers of its `deps` as its own, also under `layering_check`."""

load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")

visibility("//runtimes/cuda")

def exporting(ctx, linker_inputs, files = []):
    """The providers of a rule that exports its `deps`.

    Args:
      ctx: The rule's context.
      linker_inputs: Its own.
      files: More runfiles.

    Returns:
      A list.
    """
    own = CcInfo(linking_context = cc_common.create_linking_context(linker_inputs = depset(linker_inputs, order = "topological")))
    targets = ctx.attr.deps + getattr(ctx.attr, "data", [])
    return [
        DefaultInfo(runfiles = ctx.runfiles(files).merge_all([each[DefaultInfo].default_runfiles for each in targets])),
        cc_common.merge_cc_infos(direct_cc_infos = [own] + [dep[CcInfo] for dep in ctx.attr.deps]),
    ]

def _exported_impl(ctx):
    return exporting(ctx, [cc_common.create_linker_input(owner = ctx.label, user_link_flags = ctx.attr.linkopts)], ctx.files.data)

exported = rule(
    implementation = _exported_impl,
    attrs = {
        "data": attr.label_list(allow_files = True),
        "deps": attr.label_list(providers = [CcInfo]),
        "linkopts": attr.string_list(),
    },
    provides = [CcInfo],
)
