"""Runs the HIP compiler: Clang in a tree that is laid out as ROCm is."""

load("//rules/private/sandbox:plan.bzl", "GpuTargetsInfo")

visibility("public")  # The BUILD file of @hip_compiler loads it.

HipCompilerInfo = provider(
    doc = "A HIP compiler.",
    fields = {
        "clang": "The File to run.",
        "files": "A depset of all that it reads.",
        "flags": "The flags that point it at its own headers and device libraries.",
        "processors": "The GPUs and generic targets that it has device libraries for.",
    },
)

_ISA_PREFIX = "oclc_isa_version_"
_MODES = ["sramecc+", "sramecc-", "xnack+", "xnack-"]

def _compiler_impl(ctx):
    root = ctx.label.workspace_root
    flags = ["--rocm-path=" + root]
    if ctx.attr.cxx_include_dirs:
        flags += ["--sysroot=%s/sysroot" % root, "-no-canonical-prefixes", "-fintegrated-cc1"]

        flags += ["-stdlib++-isystem%s/%s" % (root, folder) for folder in ctx.attr.cxx_include_dirs]
    return [HipCompilerInfo(
        clang = ctx.file.clang,
        files = depset(ctx.files.files),
        flags = flags,
        processors = [
            "gfx" + file.basename.removeprefix(_ISA_PREFIX).removesuffix(".bc")
            for file in ctx.files.files
            if file.basename.startswith(_ISA_PREFIX)
        ],
    )]

_compiler = rule(
    implementation = _compiler_impl,
    attrs = {
        "clang": attr.label(allow_single_file = True),
        "cxx_include_dirs": attr.string_list(doc = "The C++ library's headers. With none, the host's are used."),
        "files": attr.label_list(allow_files = True),
    },
)

# buildifier: disable=unnamed-macro
def compiler_target():
    """Declares `:compiler`, the compiler at the top of the calling repository."""
    cxx_patterns = ["sysroot/usr/include/c++/*", "sysroot/usr/include/*/c++/*"]
    _compiler(
        name = "compiler",
        clang = "llvm/bin/clang",
        cxx_include_dirs = native.glob(cxx_patterns, exclude_directories = 0, allow_empty = True),
        files = native.glob(["*/**"], exclude = ["*"]),
        visibility = ["//visibility:public"],
    )

COMPILER_ATTRS = {
    "copts": attr.string_list(doc = "More flags for Clang, one word each."),
    "gpu_targets": attr.string_list(
        doc = "The GPUs to compile for, such as `gfx1100`, `gfx90a:xnack-` or `gfx11-generic`. By default, those of `--//runtimes/rocm:gpu_targets`. `all` is every GPU from gfx900 on that the compiler knows.",
    ),
    "_compiler": attr.label(default = "@hip_compiler//:compiler"),
    "_flag": attr.label(default = "//runtimes/rocm:gpu_targets"),
}

def processor_and_modes(word):
    """The parts of a GPU target, however it is spelled."""
    parts = word.removeprefix("amdgcn-amd-amdhsa--").replace("-xnack", ":xnack").replace("-sramecc", ":sramecc").split(":")
    return parts[0], parts[1:]

def _normalised(ctx, word, processors):
    processor, modes = processor_and_modes(word)
    if processor not in processors:
        fail("\n%s: the HIP compiler does not know the GPU target %r. Choose from %s, or name a newer ROCm in rocm.compiler(path = ...)." % (ctx.label, word, ", ".join(processors)))
    if len({mode[:-1]: None for mode in modes if mode in _MODES}) < len(modes):
        fail("\n%s: the GPU target %r has an unknown or repeated feature. Write it as in gfx90a:sramecc+:xnack-." % (ctx.label, word))
    return ":".join([processor] + sorted(modes))

def gpu_words(ctx):
    """The words of the attribute `gpu_targets`, or else of the flag. For `all` there are none."""
    text = " ".join(ctx.attr.gpu_targets or ctx.attr._flag[GpuTargetsInfo].names).lower()
    words = [word for word in text.replace(",", " ").replace(";", " ").split(" ") if word]
    return [] if "all" in words else words

def gpu_targets(ctx, allow_all = True):
    """The targets of a rule that has COMPILER_ATTRS, spelled as Clang wants them.

    Args:
      ctx: The rule's context.
      allow_all: False where building for every GPU would take hours.

    Returns:
      A list of names. It fails on one that the compiler does not know.
    """
    processors = ctx.attr._compiler[HipCompilerInfo].processors
    words = gpu_words(ctx)
    if not words:
        if not allow_all:
            fail("\n%s: name the GPUs to build for, in `gpu_targets` or with --@rules_gpu_sandbox//runtimes/rocm:gpu_targets." % ctx.label)
        return [name for name in processors if name[3] in "19" and not name.endswith("generic")]
    return sorted({_normalised(ctx, word, processors): None for word in words})

def compile_hip(ctx, *, source, name, context, target, flags = []):
    """Declares the action that makes one code object, or the host's object file.

    Args:
      ctx: The context of a rule that has COMPILER_ATTRS.
      source: A File of HIP.
      name: What the outputs call it: a path that no other source of the rule has.
      context: The compilation context of the headers.
      target: From `gpu_targets`, or None for the host.
      flags: Flags that come before the rule's `copts`.

    Returns:
      The File that it makes.
    """
    compiler = ctx.attr._compiler[HipCompilerInfo]
    args = ctx.actions.args()
    args.add_all(["-x", "hip", "-O3"] + compiler.flags)

    # Host and device code agree on static names by this ID, which would be the source's real path.
    # The driver would not pass its own -cuid to a compilation for the host alone.
    args.add_all(["-fuse-cuid=none", "-Xclang", "-cuid=%s %s" % (ctx.label, source.short_path)])
    if target:
        output = ctx.actions.declare_file("%s.images/%s.%s.co" % (ctx.label.name, name, target.replace(":", "-")))
        args.add_all(["--cuda-device-only", "--no-gpu-bundle-output", "--offload-arch=" + target])
        if "generic" in target:
            args.add("-mcode-object-version=6")
    else:
        output = ctx.actions.declare_file("%s.objects/%s.o" % (ctx.label.name, name))
        args.add_all(["--cuda-host-only", "-c", "-fPIC"])
    args.add_all(context.quote_includes, before_each = "-iquote")
    args.add_all(context.includes, before_each = "-I")
    args.add_all(depset(transitive = [context.system_includes, context.external_includes]), before_each = "-isystem")
    args.add_all(context.defines, before_each = "-D")
    args.add_all(flags + ctx.attr.copts + ["-o", output, source])
    ctx.actions.run(
        executable = compiler.clang,
        arguments = [args],
        inputs = depset([source], transitive = [context.headers, compiler.files]),
        outputs = [output],
        use_default_shell_env = True,
        toolchain = None,
        mnemonic = "HipCompile",
        progress_message = "Compiling %s for %s" % (source.basename, target or "the host"),
    )
    return output
