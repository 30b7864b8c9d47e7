"""Wraps an executable target in a script that starts it through a sandbox's launcher."""

load("//rules/private:providers.bzl", "SandboxInfo")
load("//rules/private/python:runfiles_script.bzl", "SCRIPT_ATTRS", "find_runfile", "runfiles_script", "shell_quote")
load("//rules/private/python:tool.bzl", "TOOLCHAIN", "run_tool")
load(":sandbox_directory.bzl", "sandbox_directory")
load(":verify.bzl", "FLEET_ATTRS")

visibility("//rules")

_LAUNCHER = '"$gsb_sandbox/bin/gpu-sandbox-run"'
_REQUIRE_LAUNCHER = """[ -e %s ] || {
  echo "$0: $gsb_sandbox has no bin/gpu-sandbox-run. Use a sandbox from cuda_sandbox or rocm_sandbox." >&2
  exit 127
}""" % _LAUNCHER

_ArgsInfo = provider(doc = "A target's `args`, which no provider of Bazel's has.", fields = ["words"])

def _expand(ctx, text, targets, variables = {}):
    """Expands `text` as Bazel does `args` and `env`, where a location is a path in the runfiles."""
    for plural in (" ", "s "):
        text = text.replace("$(location" + plural, "$(rootpath" + plural)
    unique = {target.label: target for target in targets}.values()
    return ctx.expand_make_variables("args or env", ctx.expand_location(text, unique), variables)

def _args_impl(_target, ctx):
    attrs = ctx.rule.attr
    lists = [getattr(attrs, name, None) for name in ("data", "deps", "srcs")]
    targets = [each for value in lists if type(value) == "list" for each in value if type(each) == "Target"]
    variables = {}
    for toolchain in getattr(attrs, "toolchains", []):
        if platform_common.TemplateVariableInfo in toolchain:
            variables |= toolchain[platform_common.TemplateVariableInfo].variables
    return [_ArgsInfo(words = [
        word
        for text in getattr(attrs, "args", [])
        for word in ctx.tokenize(_expand(ctx, text, targets, variables))
    ])]

_args = aspect(implementation = _args_impl)

def _environment(ctx):
    binary = ctx.attr.binary
    inner = binary[RunEnvironmentInfo] if RunEnvironmentInfo in binary else RunEnvironmentInfo()
    targets = ctx.attr.data + [binary, ctx.attr.sandbox]
    own = {name: _expand(ctx, value, targets) for name, value in ctx.attr.env.items()}

    # Bazel allows inherited variables on tests only.
    inherited = inner.inherited_environment + ctx.attr.env_inherit if hasattr(ctx.attr, "env_inherit") else []
    return RunEnvironmentInfo(inner.environment | own, inherited)

def _may_show_needs(file):
    """Whether a runfile may be a binary, or say which package has one and what that requires."""
    return file.is_directory or file.basename in ["METADATA", "RECORD"] or ".so" in file.basename

def _fleet(ctx):
    """The target's `gpus` and `driver`, each of which is its sandbox's unless it is given."""
    info = ctx.attr.sandbox[SandboxInfo] if SandboxInfo in ctx.attr.sandbox else ctx.attr
    return {name: getattr(ctx.attr, name) or getattr(info, name) for name in FLEET_ATTRS}

def _check_fit(ctx, sandbox, runfiles):
    report = ctx.actions.declare_file(ctx.label.name + ".fit.txt")
    files = [file for file in runfiles.files.to_list() if _may_show_needs(file) and file != sandbox]
    run_tool(
        ctx,
        action = "check_fit",
        request = _fleet(ctx) | {
            "directory": sandbox.path,
            "executable": ctx.executable.binary.path,
            "files": [file.path for file in files],
            "is_sealed": ctx.attr.seal == "process",
            "label": str(ctx.label),
            "report": report.path,
        },
        inputs = files + [sandbox, ctx.executable.binary],
        outputs = [report],
        mnemonic = "CheckSandboxFit",
        progress_message = "Checking that %{label} fits its sandbox",
    )
    return OutputGroupInfo(_validation = depset([report]))

def _gpu_binary_impl(ctx):
    sandbox = sandbox_directory(ctx.attr.sandbox)
    files = {"gsb_binary": ctx.executable.binary, "gsb_sandbox": sandbox}
    command = [_LAUNCHER, "--seal", ctx.attr.seal, "--", '"$gsb_binary"']
    if _ArgsInfo in ctx.attr.binary:  # A plain file has none.
        command += [shell_quote(word) for word in ctx.attr.binary[_ArgsInfo].words]
    providers = [_environment(ctx), coverage_common.instrumented_files_info(ctx, dependency_attributes = ["binary"])]

    if_no_gpu = getattr(ctx.attr, "if_no_gpu", "run")
    if if_no_gpu != "run":
        files["gsb_require_gpu"] = ctx.file._require_gpu
        command = ["/bin/sh", '"$gsb_require_gpu"', if_no_gpu, '"$gsb_sandbox"'] + command
    if if_no_gpu == "skip":
        # Bazel takes a skip for a pass, which a shared cache would hand to machines with a GPU.
        providers.append(testing.ExecutionInfo({"no-cache": ""}))

    lines = [find_runfile(ctx, variable, file) for variable, file in files.items()]
    script = runfiles_script(ctx, lines + [_REQUIRE_LAUNCHER, 'exec %s "$@"' % " ".join(command)])
    runfiles = ctx.runfiles(files.values() + ctx.files.data).merge_all([
        target[DefaultInfo].default_runfiles
        for target in [ctx.attr.binary] + ctx.attr.data
    ])
    if ctx.attr.seal == "process" or any(_fleet(ctx).values()):
        providers.append(_check_fit(ctx, sandbox, runfiles))
    return providers + [DefaultInfo(executable = script, runfiles = runfiles)]

_ATTRS = SCRIPT_ATTRS | FLEET_ATTRS | {
    "binary": attr.label(
        doc = "Any executable or test target. Its own `args`, `env` and `data` apply too.",
        allow_files = True,
        aspects = [_args],
        cfg = "target",
        executable = True,
        mandatory = True,
    ),
    "data": attr.label_list(doc = "More files for the runfiles.", allow_files = True),
    "env": attr.string_dict(
        doc = "Variables to set under `bazel run` and `bazel test`, over those of `binary`. `$(rootpath)` and Make variables are expanded.",
    ),
    "sandbox": attr.label(doc = "A `cuda_sandbox` or `rocm_sandbox`.", allow_files = True, mandatory = True),
    "seal": attr.string(
        doc = "`process` seals every load of the program and its children; `plugin` seals only the plugin and what it loads.",
        default = "process",
        values = ["plugin", "process"],
    ),
}

gpu_binary = rule(
    implementation = _gpu_binary_impl,
    doc = "Runs an executable target in a sandbox. The program replaces the wrapper's process, so signals and the exit code are its own. The build fails if it does not fit the sandbox, or cannot run on `gpus` and `driver`, which are by default the sandbox's.",
    attrs = _ATTRS,
    executable = True,
    toolchains = [TOOLCHAIN],
)

gpu_test = rule(
    implementation = _gpu_binary_impl,
    doc = "Runs a test or executable target in a sandbox, as a test. Set `size`, `shard_count` and `tags` here: those of `binary` do not apply.",
    attrs = _ATTRS | {
        "env_inherit": attr.string_list(doc = "Variables to take from the environment of `bazel test`."),
        "if_no_gpu": attr.string(
            doc = "What to do on a machine with no GPU: `run` the test anyway, `fail` without running it, or `skip` it. Bazel shows a skip as a pass; the log and `test.xml` say that it was skipped.",
            default = "run",
            values = ["fail", "run", "skip"],
        ),
        # `bazel coverage` looks for these two.
        "_collect_cc_coverage": attr.label(default = "@bazel_tools//tools/test:collect_cc_coverage", cfg = "exec", executable = True),
        "_lcov_merger": attr.label(default = configuration_field("coverage", "output_generator"), cfg = "exec", executable = True),
        "_require_gpu": attr.label(default = ":require_gpu.sh", allow_single_file = True),
    },
    test = True,
    toolchains = [TOOLCHAIN],
)
