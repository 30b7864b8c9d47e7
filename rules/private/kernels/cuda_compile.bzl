"""Declares the action that compiles a CUDA source, for every rule and for nvcc or clang."""

load("@rules_cc//cc:find_cc_toolchain.bzl", "CC_TOOLCHAIN_ATTRS")
load("//runtimes/cuda/private:flags.bzl", "FlagInfo")
load(":clang.bzl", "CLANG")
load(":nvcc.bzl", "NVCC")
load(":toolchain_flags.bzl", "host_toolchain")

visibility("private")

COMPILE_ATTRS = CC_TOOLCHAIN_ATTRS | {
    "additional_compiler_inputs": attr.label_list(doc = "More files that the compiler reads, such as one that `copts` names with `$(location)`.", allow_files = True),
    "copts": attr.string_list(doc = "More flags for nvcc or clang, one word each. `$(location)` and Make variables are expanded, as in every list of flags."),
    "_capabilities": attr.label(default = "//runtimes/cuda:capabilities"),
    "_clang_headers": attr.label(default = "//runtimes/cuda/kernels:clang_headers"),
    "_compiler": attr.label(default = "//runtimes/cuda:compiler"),
    "_copts": attr.label(default = "//runtimes/cuda:copts"),
    "_host_copts": attr.label(default = "//runtimes/cuda:host_copts"),
    "_script": attr.label(default = "//runtimes/cuda/kernels:run_compiler.sh", allow_single_file = True),
    "_toolkit": attr.label(default = "//runtimes/cuda:toolkit", allow_single_file = True, cfg = "exec"),
    "_undeclared": attr.label(default = "//runtimes/cuda/kernels:undeclared.awk", allow_single_file = True),
}

CudaSourcesInfo = provider(
    doc = "What an editor must know of a target's CUDA sources.",
    fields = {"compiler": "From `cuda_compiler`.", "gpus": "As `compile_source` takes them."},
)

_LTO_FLAGS = ["-dlto", "--dlink-time-opt"]

def expand(ctx, attribute):
    """The strings of an attribute that the rule may lack, with `$(...)` expanded.

    Args:
      ctx: The rule's context.
      attribute: Its name.

    Returns:
      A list.
    """
    lists = [getattr(ctx.attr, name, []) for name in ("additional_compiler_inputs", "additional_linker_inputs", "data", "deps", "hdrs", "srcs")]
    targets = {target.label: target for each in lists for target in each}.values()
    return [
        ctx.expand_make_variables(attribute, ctx.expand_location(text, targets), {}) if "$(" in text else text
        for text in getattr(ctx.attr, attribute, [])
    ]

def _host_words(ctx, text):
    """For nvcc, people join flags with spaces or commas. Other commas belong to their flag."""
    words = []
    for word in ctx.tokenize(text):
        first, rest = word.split(",-")[0], word.split(",-")[1:]
        words += [word] if word.startswith(("-D", "-Wa,", "-Wl,", "-Wp,")) else [first] + ["-" + each for each in rest]
    return words

def _declared(ctx, cc_toolchain, headers):
    """The list of all that a source may include, for undeclared.awk."""
    lines = ctx.actions.args()
    lines.set_param_file_format("multiline")
    lines.add_all([ctx.file._toolkit.path] + cc_toolchain.built_in_include_directories, format_each = "%s/")
    lines.add_all(depset(transitive = [headers, cc_toolchain.all_files]), expand_directories = False)
    file = ctx.actions.declare_file("_objs/%s.flags/declared.txt" % ctx.label.name)
    ctx.actions.write(file, lines)
    return file

def cuda_compiler(ctx, sources, context, defines = []):
    """All that the compilations of one target share.

    Args:
      ctx: The context of a rule that has COMPILE_ATTRS, and that toolchain_flags.bzl can serve.
      sources: The Files and directories to compile.
      context: Their compilation context.
      defines: Macros beyond those of `context`.

    Returns:
      A struct.
    """
    host = host_toolchain(ctx, sources)
    is_clang = ctx.attr._compiler[FlagInfo].value == "clang"
    if is_clang and host.cc_toolchain.compiler == "gcc":
        fail("\n%s: --%s=clang takes clang from the C++ toolchain, whose compiler is %s. Choose a clang with --repo_env=CC=clang or --extra_toolchains." % (ctx.label, ctx.attr._compiler.label, host.compiler))
    copts = ctx.attr._copts[FlagInfo].value + expand(ctx, "copts")
    linkopts = expand(ctx, "linkopts")
    headers = depset(ctx.files.additional_compiler_inputs + ctx.files._clang_headers, transitive = [context.headers])
    return struct(
        builtin_folders = host.cc_toolchain.built_in_include_directories,
        clang_headers = ctx.files._clang_headers,
        context = context,
        copts = [flag for flag in copts if flag not in _LTO_FLAGS],
        declared = _declared(ctx, host.cc_toolchain, headers),
        defines = defines,
        dialect = CLANG if is_clang else NVCC,
        disabled_features = ctx.disabled_features,
        features = ctx.features,
        headers = headers,
        host = host,
        host_copts = [word for text in ctx.attr._host_copts[FlagInfo].value + expand(ctx, "host_copts") for word in _host_words(ctx, text)],
        is_dbg = ctx.var["COMPILATION_MODE"] == "dbg",
        linkopts = [flag for flag in linkopts if flag not in _LTO_FLAGS],
        ptxasopts = expand(ctx, "ptxasopts"),
        toolkit = ctx.file._toolkit,
        wants_lto = any([flag in _LTO_FLAGS for flag in copts + linkopts]),
    )

def run_compiler(ctx, compiler, *, step, args, inputs, outputs, env = {}, **kwargs):
    """Declares an action that runs run_compiler.sh.

    Args:
      ctx: The rule's context.
      compiler: From `cuda_compiler`.
      step: As that script describes.
      args: A list of Args, for what follows the output.
      inputs: A depset of Files.
      outputs: Files, of which the compiler is told the first.
      env: More variables.
      **kwargs: `mnemonic` and `progress_message`.
    """
    compiler.dialect.check_path(outputs[0].path)
    first = ctx.actions.args()
    first.add_all([ctx.file._script, step, compiler.toolkit, compiler.host.compiler, outputs[0]], expand_directories = False)
    ctx.actions.run_shell(
        command = 'source "$1" "${@:2}"',
        arguments = [first] + args,
        inputs = inputs,
        tools = depset([ctx.file._script, ctx.file._undeclared, compiler.toolkit], transitive = [compiler.host.cc_toolchain.all_files]),
        outputs = outputs,
        env = compiler.host.env | env,
        use_default_shell_env = True,
        toolchain = None,
        **kwargs
    )

def source_flags(compiler, dialect):
    """The folders to search and the macros.

    Args:
      compiler: From `cuda_compiler`.
      dialect: NVCC or CLANG.

    Returns:
      Rows of a flag, a depset of its values, and the function that quotes one.
    """
    context = compiler.context
    return [
        (dialect.quote_include, context.quote_includes, dialect.quote_folder),
        ("-I", context.includes, dialect.quote_folder),
        ("-isystem", depset(transitive = [context.system_includes, context.external_includes]), dialect.quote_folder),
        ("-isystem", depset(dialect.system_folders(compiler)), dialect.quote_folder),
        ("-D", depset(compiler.defines, transitive = [context.defines]), dialect.quote_define),
    ]

def compile_source(ctx, compiler, *, source, output, kind, gpus, variant = ""):
    """Declares the action that compiles one source, or each source in a directory.

    Args:
      ctx: The rule's context.
      compiler: From `cuda_compiler`.
      source: A File.
      output: The File to make. For a directory it is one too.
      kind: What to make: an `object`, a `relocatable` one, a `cubin` or `ptx`.
      gpus: A struct of the `capabilities` for cubins, those for `ptx`, and whether `lto` is on.
      variant: Follows the source's name in the progress message.

    Returns:
      A list of the Files that gcov needs.
    """
    dialect = compiler.dialect
    dialect.check_path(source.path)
    toolchain_flags = compiler.host.flags[source]
    has_notes = kind in ("object", "relocatable") and not source.is_directory and ctx.configuration.coverage_enabled
    has_notes = has_notes and ("--coverage" in toolchain_flags or "-ftest-coverage" in toolchain_flags)
    notes = [ctx.actions.declare_file(output.basename.removesuffix(".o") + ".gcno", sibling = output)] if has_notes else []

    args = ctx.actions.args()
    args.add_all([compiler.declared.path, source.path])
    for flag, values, quote in source_flags(compiler, dialect):
        args.add_all(values, before_each = flag, map_each = quote)
    args.add_all(dialect.flags(compiler, toolchain_flags, kind, gpus))
    run_compiler(
        ctx,
        compiler,
        step = dialect.name,
        args = [args],
        inputs = depset([source, compiler.declared], transitive = [compiler.headers]),
        outputs = [output] + notes,
        env = {"SEED": str(hash(output.short_path) & 0x7FFFFFFF), "SEED_FLAGS": " ".join(dialect.seed_flags)},
        mnemonic = "CudaCompile",
        progress_message = "Compiling " + source.short_path + variant,
    )
    return notes
