"""The tensile_library macro, and the rule that puts its kernels beside a rocBLAS."""

load("//rules/private:providers.bzl", "ComponentInfo")
load("//rules/private/python:tool.bzl", "TOOLCHAIN", "run_tool")
load("//runtimes/rocm/private:hip_compiler.bzl", "COMPILER_ATTRS")
load(":tensile_choice.bzl", "choose_data_types", "choose_gpus", "choose_logic")
load(":tensile_generator.bzl", "GeneratorInfo")

visibility(["//rules", "//runtimes/rocm/private"])

_FOLDER = "lib/rocblas/library"
_LOCKED_ROCBLAS = "lib/librocblas.so.0"

_LibraryInfo = provider(doc = "The kernels of a `tensile_library`.", fields = ["directory", "is_locked"])

def _generate(ctx, generator, file, name, gpu):
    """Nothing of the rule's other GPUs, types or files is in this action, so a cache keeps it."""
    output = ctx.actions.declare_directory("%s.parts/%s/%s" % (ctx.label.name, gpu, name))
    capabilities = generator.capabilities[gpu]
    run_tool(
        ctx,
        action = "tensile_kernels",
        request = generator.request | {"capabilities": capabilities.path, "gpu": gpu, "logic": file.path, "output": output.path},
        inputs = depset([file, capabilities], transitive = [generator.code, generator.compiler.files]),
        outputs = [output],
        mnemonic = "TensileKernels",
        progress_message = "Generating the kernels of %s for %s" % (file.basename, gpu),
    )
    return struct(folder = output, gpu = gpu, logic = file)

def _library_impl(ctx):
    generator = ctx.attr._generator[GeneratorInfo]
    gpus, data_types = choose_gpus(ctx, generator), choose_data_types(ctx)

    # Only its action can tell which GPU a user's file is for.
    parts = [
        _generate(ctx, generator, file, "own/" + file.short_path.replace("../", "external/"), gpu)
        for file in ctx.files.srcs
        for gpu in gpus
    ] + [
        _generate(ctx, generator, generator.logic[path].file, "rocblas/" + path, gpu)
        for path, gpu in choose_logic(ctx, generator, gpus, data_types)
    ]
    directory = ctx.actions.declare_directory(ctx.label.name)
    run_tool(
        ctx,
        action = "tensile_index",
        request = {
            "data_types": data_types,
            "gpus": gpus,
            "label": "//%s:%s" % (ctx.label.package, ctx.label.name),
            "output": directory.path,
            "parts": [{"folder": part.folder.path, "gpu": part.gpu, "is_own": part.logic in ctx.files.srcs, "logic": part.logic.path} for part in parts],
            "python": generator.request["python"],
        },
        inputs = depset([part.folder for part in parts], transitive = [generator.code]),
        outputs = [directory],
        mnemonic = "TensileIndex",
        progress_message = "Writing the index of %{label}",
    )
    return [DefaultInfo(files = depset([directory])), _LibraryInfo(directory = directory, is_locked = generator.is_locked)]

_tensile_library = rule(
    implementation = _library_impl,
    attrs = {key: value for key, value in COMPILER_ATTRS.items() if key != "copts"} | {
        "data_types": attr.string_list(),
        "patterns": attr.string_list(),
        "srcs": attr.label_list(allow_files = True),
        "_generator": attr.label(default = "@tensile//:generator"),
    },
    toolchains = [TOOLCHAIN],
)

def _is_own(entry):
    if type(entry) != "string" or entry.startswith((":", "//", "@")):
        return True
    can_be_file = not [part for part in entry.split("/") if part in ["", ".", ".."] or "*" in part or "?" in part]
    return can_be_file and bool(native.glob([entry], allow_empty = True))

def tensile_library(name, gpu_targets = [], data_types = [], logic = ["*"], **kwargs):
    """Generates rocBLAS's matrix kernels and their index, as a folder for `rocm_sandbox(tensile = ...)`.

    Each logic file has one action for each GPU.

    Args:
      name: The target, and the name of the folder.
      gpu_targets: The GPUs to build for, such as `gfx1030`. By default those of the flag
        `--@rules_gpu_sandbox//runtimes/rocm:gpu_targets`, which must then name some.
      data_types: The types of the input matrices: `f16`, `bf16`, `f32`, `f64`, `f32c`, `f64c` or
        `i8`. By default, all.
      logic: Patterns of the names of rocBLAS's logic files, such as `navi21_*_SB.yaml`, and your own
        logic files, as labels or as paths in this package. It cannot be a `select()`.
      **kwargs: Common attributes, such as `visibility`, `tags` and `testonly`.
    """
    if type(logic) not in ["list", "tuple"] or not logic:
        fail("\n%s: `logic` must be a list of patterns or files, and is %r. Leave it out for all of rocBLAS's files." % (name, logic))
    own = [entry for entry in logic if _is_own(entry)]
    _tensile_library(
        name = name,
        data_types = data_types,
        gpu_targets = gpu_targets,
        patterns = [entry for entry in logic if entry not in own],
        srcs = own,
        **kwargs
    )

def _with_kernels_impl(ctx):
    rocblas, kernels = ctx.attr.rocblas[ComponentInfo], ctx.attr.kernels[_LibraryInfo]
    files = {path: each for path, each in rocblas.files.items() if not path.startswith(_FOLDER + "/")}
    libraries = [path for path in files if path.startswith("lib/librocblas.so")]
    if not libraries:
        fail("\n%s: the sandbox's source has no librocblas to use these kernels. Add it, or leave out `tensile`." % ctx.attr.kernels.label)

    # Which arguments a kernel takes, and in which order, is compiled into rocBLAS.
    if kernels.is_locked and _LOCKED_ROCBLAS not in libraries:
        fail("\n%s: the locked Tensile writes kernels for rocBLAS 5.5 (%s), and the sandbox has %s. Name the Tensile of that rocBLAS in rocm.tensile(path = ...), or leave out `tensile`." % (ctx.attr.kernels.label, _LOCKED_ROCBLAS, libraries[0]))
    files[_FOLDER] = struct(file = kernels.directory, role = "runtime", edits = {"generated": True})
    return [ComponentInfo(name = rocblas.name, index = rocblas.index, files = files)]

rocblas_with_kernels = rule(
    implementation = _with_kernels_impl,
    doc = "The component `rocblas`, with generated kernels in place of its own.",
    attrs = {
        "kernels": attr.label(providers = [_LibraryInfo]),
        "rocblas": attr.label(providers = [ComponentInfo]),
    },
)
