"""The cuda_kernels rule."""

load("@rules_cc//cc:find_cc_toolchain.bzl", "use_cc_toolchain")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load("//rules/private/python:tool.bzl", "TOOLCHAIN")
load("//rules/private/sandbox:component.bzl", "path_in_package")
load("//runtimes/cuda/private:capabilities.bzl", "CudaCapabilitiesInfo", "at_least", "minimum_of", "parse_or_fail")
load("//runtimes/cuda/private:capability_names.bzl", "sm_name")
load(":cuda_compile.bzl", "COMPILE_ATTRS", "CudaSourcesInfo", "compile_source", "cuda_compiler")
load(":embedded_kernels.bzl", "embed_kernels", "kernel_context")

visibility("//rules")

def _cubins_and_ptx(ctx, context):
    """The capabilities for cubins and for PTX."""
    listed = ctx.attr._capabilities[CudaCapabilitiesInfo] if ctx.attr.capabilities == ["flag"] else parse_or_fail(ctx.label, ctx.attr.capabilities)
    if ctx.attr.ptx == "lowest":
        ptx = listed.ptx
    else:
        ptx = [] if ctx.attr.ptx.lower() == "none" else parse_or_fail(ctx.label, [ctx.attr.ptx]).capabilities
        if len(ptx) > 1:
            fail("\n%s: `ptx` is one capability, not %r. Mark more in `capabilities`, as in 9.0+PTX." % (ctx.label, ctx.attr.ptx))
    if not listed.capabilities and not ptx:
        fail("\n%s: there is nothing to build. Name a capability in `capabilities` or in `ptx`." % ctx.label)
    return at_least(ctx.label, minimum_of(context), listed.capabilities, ptx)

def _cuda_kernels_impl(ctx):
    context = kernel_context(ctx)
    capabilities, ptx = _cubins_and_ptx(ctx, context)
    compiler = cuda_compiler(ctx, ctx.files.srcs, context)

    images = {source: {} for source in ctx.files.srcs}
    for source in ctx.files.srcs:
        if source.is_directory:
            fail("\n%s: %s in `srcs` is a directory, and the header must name each source. List the files." % (ctx.label, source.short_path))
        stem = path_in_package(source).removesuffix(".cu")
        for capability, kind, extension in [(each, "sm", "cubin") for each in capabilities] + [(each, "compute", "ptx") for each in ptx]:
            target = "%s_%s" % (kind, sm_name(capability))
            image = ctx.actions.declare_file("%s.images/%s.%s.%s" % (ctx.label.name, stem, target, extension))
            is_ptx = extension == "ptx"
            gpus = struct(capabilities = [] if is_ptx else [capability], ptx = [capability] if is_ptx else [], lto = False)
            compile_source(ctx, compiler, source = source, output = image, kind = extension, gpus = gpus, variant = " for " + target)
            images[source][image] = {"capability": capability, "is_ptx": is_ptx}
    return embed_kernels(ctx, "cuda", images) + [CudaSourcesInfo(compiler = compiler, gpus = struct(capabilities = capabilities, ptx = ptx))]

cuda_kernels = rule(
    implementation = _cuda_kernels_impl,
    doc = """Compiles CUDA sources with the locked CUDA, and embeds the images in a C library.

The header `<name>.h` declares `<name>_<source>`, a `gpu_kernels`, for each source. Hand it to
`gpu_kernels_load`. The library links with no CUDA library. The output group `images` has the
`.cubin` and `.ptx` files.
""",
    attrs = COMPILE_ATTRS | {
        "capabilities": attr.string_list(
            doc = "The capabilities to build cubins for. By default, those of `--//runtimes/cuda:capabilities`. `[]` builds PTX alone.",
            default = ["flag"],
        ),
        "deps": attr.label_list(doc = "C++ libraries whose headers the sources include.", providers = [CcInfo]),
        "hdrs": attr.label_list(doc = "Headers that the sources include.", allow_files = True),
        "ptx": attr.string(
            doc = "The capability to build PTX for, or `none`. By default those marked `+PTX`, else the lowest that is not marked `-real`.",
            default = "lowest",
        ),
        "srcs": attr.label_list(doc = "The `.cu` files. Each becomes one CUDA module.", allow_files = [".cu"], allow_empty = False, mandatory = True),
        "_library": attr.label(default = "//runtimes/cuda/kernels:gpu_kernels"),
    },
    fragments = ["cpp"],
    provides = [CcInfo],
    toolchains = [TOOLCHAIN] + use_cc_toolchain(),
    _skylark_testable = True,  # For toolchain_flags.bzl.
)
