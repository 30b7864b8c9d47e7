"""What the rules that embed compiled kernels in a C library share."""

load("@rules_cc//cc:find_cc_toolchain.bzl", "find_cc_toolchain")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load("//rules/private/python:tool.bzl", "run_tool")
load("//rules/private/sandbox:component.bzl", "path_in_package")

visibility("private")

def kernel_context(ctx):
    """The compilation context of the rule's `hdrs` and `deps`."""
    roots = ["/".join([part for part in (root, ctx.label.workspace_root) if part]) or "." for root in ("", ctx.bin_dir.path)]
    own = cc_common.create_compilation_context(headers = depset(ctx.files.hdrs), quote_includes = depset(roots))
    return cc_common.merge_compilation_contexts(compilation_contexts = [own] + [dep[CcInfo].compilation_context for dep in ctx.attr.deps])

def cc_arguments(ctx):
    """The arguments that the actions of `cc_common` share, for code that embeds files."""
    cc_toolchain = find_cc_toolchain(ctx)
    features = cc_common.configure_features(
        ctx = ctx,
        cc_toolchain = cc_toolchain,
        requested_features = ctx.features,
        # The embedding is assembly that reads files, which a link-time compilation would not have.
        unsupported_features = ctx.disabled_features + ["thin_lto", "layering_check", "parse_headers"],
    )
    return {"actions": ctx.actions, "cc_toolchain": cc_toolchain, "feature_configuration": features}

def archive(cc, name, objects, alwayslink, deps = []):
    """The linking context and the static library of `objects`. `cc` is from `cc_arguments`."""
    linking, outputs = cc_common.create_linking_context_from_compilation_outputs(
        name = name,
        compilation_outputs = cc_common.create_compilation_outputs(objects = depset(objects), pic_objects = depset(objects)),
        linking_contexts = [dep[CcInfo].linking_context for dep in deps],
        alwayslink = alwayslink,
        disallow_dynamic_library = True,
        **cc
    )
    return linking, outputs.library_to_link

def embed_kernels(ctx, vendor, images):
    """Makes the C library of a rule that has `hdrs`, `deps` and `_library`.

    Args:
      ctx: The rule's context.
      vendor: "cuda" or "rocm".
      images: Each source File to a dict, from each File that was compiled from it to the other
        arguments of gpu_sandbox.vendors.<vendor>.embedding.image.

    Returns:
      The rule's providers.
    """
    files = [file for compiled in images.values() for file in compiled]
    sources = [
        (path_in_package(source), [facts | {"path": file.path} for file, facts in compiled.items()])
        for source, compiled in images.items()
    ]
    header = ctx.actions.declare_file(ctx.label.name + ".h")
    code = ctx.actions.declare_file(ctx.label.name + ".embedded.c")
    run_tool(
        ctx,
        action = "embed_kernels",
        request = {"code": code.path, "header": header.path, "sources": sources, "target": ctx.label.name, "vendor": vendor},
        inputs = files,
        outputs = [code, header],
        mnemonic = "EmbedKernels",
        progress_message = "Writing the C source of %{label}",
    )
    deps = [dep[CcInfo] for dep in ctx.attr.deps + [ctx.attr._library]]
    common = cc_arguments(ctx) | {"name": ctx.label.name}
    compilation, objects = cc_common.compile(
        srcs = [code],
        public_hdrs = [header] + ctx.files.hdrs,
        additional_inputs = files,
        compilation_contexts = [dep.compilation_context for dep in deps],
        user_compile_flags = ["-fno-lto"],
        **common
    )
    linking, _ = cc_common.create_linking_context_from_compilation_outputs(
        compilation_outputs = objects,
        linking_contexts = [dep.linking_context for dep in deps],
        disallow_dynamic_library = True,
        **common
    )
    return [
        DefaultInfo(
            files = depset([header] + (objects.pic_objects or objects.objects)),
            runfiles = ctx.runfiles().merge_all([dep[DefaultInfo].default_runfiles for dep in ctx.attr.deps]),
        ),
        CcInfo(compilation_context = compilation, linking_context = linking),
        OutputGroupInfo(images = depset(files)),
    ]
