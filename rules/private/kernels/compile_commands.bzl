"""The compile_commands rule."""

load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load("//rules/private/python:python_command.bzl", "python_lines")
load("//rules/private/python:runfiles_script.bzl", "SCRIPT_ATTRS", "find_runfile", "runfiles_script")
load("//rules/private/python:tool.bzl", "TOOLCHAIN")
load(":clang.bzl", "CLANG")
load(":cuda_compile.bzl", "CudaSourcesInfo", "source_flags")

visibility("//rules")

_CommandsInfo = provider(
    doc = "How the main repository's sources at and below a target are compiled.",
    fields = {"entries": "A depset of JSON texts.", "files": "A depset of the Files that they include."},
)

_DEPS = ["binary", "deps", "dynamic_deps", "implementation_deps"]

def _entry(source, words, is_cuda):
    return json.encode({"is_cuda": is_cuda, "source": source.path, "words": words})

def _cuda_entries(info):
    compiler = info.compiler
    gpu = CLANG.gpu_flags(struct(capabilities = (info.gpus.capabilities or info.gpus.ptx)[:1], ptx = []))[0]
    words = [gpu, "--cuda-path=" + compiler.toolkit.path]
    for flag, values, _ in source_flags(compiler, CLANG):
        words += [word for value in values.to_list() for word in (flag, value)]
    return [_entry(source, words + flags + compiler.host_copts + compiler.copts, True) for source, flags in compiler.host.flags.items() if source.is_source]

def _cpp_entries(target, ctx):
    sources = {file.path: file for file in getattr(ctx.rule.files, "srcs", []) if file.is_source}
    commands = [action.argv for action in target.actions if action.mnemonic == "CppCompile" and action.argv]
    return [_entry(sources[word], argv[1:], False) for argv in commands for word in argv if word in sources]

def _commands_aspect_impl(target, ctx):
    values = [getattr(ctx.rule.attr, name, None) for name in _DEPS]
    below = [each[_CommandsInfo] for value in values for each in (value if type(value) == "list" else [value]) if type(each) == "Target" and _CommandsInfo in each]
    entries, files = [], [each.files for each in below]
    if CcInfo in target:
        files.append(target[CcInfo].compilation_context.headers)
    if not target.label.workspace_name and CudaSourcesInfo in target:
        entries = _cuda_entries(target[CudaSourcesInfo])
        files.append(depset([target[CudaSourcesInfo].compiler.toolkit]))
    elif not target.label.workspace_name:
        entries = _cpp_entries(target, ctx)
    return [_CommandsInfo(entries = depset(entries, transitive = [each.entries for each in below]), files = depset(transitive = files))]

_commands_aspect = aspect(implementation = _commands_aspect_impl, attr_aspects = _DEPS)

def _compile_commands_impl(ctx):
    found = [target[_CommandsInfo] for target in ctx.attr.targets if _CommandsInfo in target]
    entries = depset(transitive = [each.entries for each in found]).to_list()
    if not entries:
        fail("\n%s: `targets` have no CUDA, C or C++ source in this repository. Name a target that has." % ctx.label)
    request = ctx.actions.declare_file(ctx.label.name + ".request.json")
    ctx.actions.write(request, '{"entries": [%s], "own_path": %s}' % (", ".join(entries), json.encode(request.path)))
    python = ctx.toolchains[TOOLCHAIN]
    lines = python_lines(ctx) + [
        find_runfile(ctx, "gsb_request", request),
        'GPU_SANDBOX_REQUEST=$gsb_request exec "$gsb_python" -I -S -B "$gsb_launcher" "$gsb_roots" compile_commands "$gsb_request"',
    ]
    generated = [file for file in depset(transitive = [each.files for each in found]).to_list() if not file.is_source]
    return [DefaultInfo(executable = runfiles_script(ctx, lines), files = depset(generated), runfiles = ctx.runfiles([request], transitive_files = python.files))]

compile_commands = rule(
    implementation = _compile_commands_impl,
    doc = """`bazel run` writes `compile_commands.json` at the top of the workspace, for clangd.

It has the CUDA, C and C++ sources of `targets` and of their dependencies in this repository, with
clang's flags whichever compiler builds them. The file's entries for other sources are kept.
""",
    attrs = SCRIPT_ATTRS | {"targets": attr.label_list(doc = "Programs, tests or libraries. For tests, set `testonly`.", aspects = [_commands_aspect], mandatory = True)},
    executable = True,
    toolchains = [TOOLCHAIN],
)
