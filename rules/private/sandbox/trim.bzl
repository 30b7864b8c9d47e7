"""Cuts a sandbox down to the files that traces name."""

load("//rules/private/python:tool.bzl", "TOOLCHAIN", "run_tool")

visibility("private")

def _trim_impl(ctx):
    out = ctx.actions.declare_directory(ctx.attr.out)
    run_tool(
        ctx,
        action = "trim",
        request = {
            "directory": ctx.file.sandbox.path,
            "out": out.path,
            "traces": [trace.path for trace in ctx.files.traces],
        },
        inputs = [ctx.file.sandbox] + ctx.files.traces,
        outputs = [out],
        execution_requirements = ctx.attr.execution_requirements,
        mnemonic = "TrimSandbox",
        progress_message = "Trimming %{output}",
    )
    return [DefaultInfo(files = depset([out]))]

trim = rule(
    implementation = _trim_impl,
    doc = "Does what `gpu-sandbox trim` does, but leaves verifying to the caller.",
    attrs = {
        "execution_requirements": attr.string_dict(default = {"no-cache": "1", "no-sandbox": "1"}, doc = "As for `copy_to_directory`."),
        "out": attr.string(mandatory = True, doc = "The name of the trimmed directory."),
        "sandbox": attr.label(allow_single_file = True, mandatory = True, doc = "The full directory."),
        "traces": attr.label_list(allow_files = True, doc = "Files written by `run --trace`."),
    },
    toolchains = [TOOLCHAIN],
)
