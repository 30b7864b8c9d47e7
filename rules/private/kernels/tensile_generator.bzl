"""The target of @tensile: the generator, its logic files, and what the assembler can do."""

load("//rules/private/python:tool.bzl", "TOOLCHAIN", "run_tool")
load("//runtimes/rocm/private:hip_compiler.bzl", "HipCompilerInfo")

visibility("public")  # The BUILD file of @tensile loads it.

GeneratorInfo = provider(
    doc = "Tensile, ready to run.",
    fields = {
        "capabilities": "Each GPU that it knows, to the File that says which instructions the assembler has for it.",
        "code": "A depset of its own files.",
        "compiler": "The HipCompilerInfo that it runs with.",
        "is_locked": "False for the user's own copy.",
        "logic": "The path of each of rocBLAS's logic files, to a struct of its `file`, `gpu` and `data_type`.",
        "request": "The fields by which an action finds it and the compiler.",
    },
)

def _generator_impl(ctx):
    compiler, root = ctx.attr._compiler[HipCompilerInfo], ctx.label.workspace_root
    code = depset(ctx.files.code)
    request = {"clang": compiler.clang.path, "flags": compiler.flags, "python": root + "/python"}

    # Declared here and not by each library, so that all share them. Only those in use run.
    capabilities = {gpu: ctx.actions.declare_file("capabilities/%s.json" % gpu) for gpu in ctx.attr.gpus}
    for gpu, output in capabilities.items():
        run_tool(
            ctx,
            action = "tensile_capabilities",
            request = request | {"gpu": gpu, "output": output.path},
            inputs = depset(transitive = [code, compiler.files]),
            outputs = [output],
            mnemonic = "TensileCapabilities",
            progress_message = "Trying the assembler for " + gpu,
        )
    facts = json.decode(ctx.attr.facts)
    files = {file.path.removeprefix(root + "/logic/"): file for file in ctx.files.logic}
    return [GeneratorInfo(
        capabilities = capabilities,
        code = code,
        compiler = compiler,
        is_locked = ctx.attr.is_locked,
        logic = {path: struct(file = files[path], gpu = gpu, data_type = number) for path, (gpu, number) in facts.items()},
        request = request,
    )]

_generator = rule(
    implementation = _generator_impl,
    attrs = {
        "code": attr.label_list(allow_files = True),
        "facts": attr.string(doc = "JSON with the GPU and data type of each logic file."),
        "gpus": attr.string_list(),
        "is_locked": attr.bool(),
        "logic": attr.label_list(allow_files = True),
        "_compiler": attr.label(default = "@hip_compiler//:compiler"),
    },
    toolchains = [TOOLCHAIN],
)

def tensile_target(gpus, logic, is_locked, name = "generator"):
    """Declares the generator at the top of the calling repository, from its `Catalogue`."""
    _generator(
        name = name,
        code = native.glob(["python/**"]),
        facts = json.encode(logic),
        gpus = gpus,
        is_locked = is_locked,
        logic = native.glob(["logic/**"]),
        visibility = ["//visibility:public"],
    )
