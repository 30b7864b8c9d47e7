"""Finds the relocatable device code below a target, and links it."""

load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load("//runtimes/cuda/private:capabilities.bzl", "gencode_flags")
load(":cuda_compile.bzl", "run_compiler")
load(":nvcc.bzl", "NVCC")

visibility("private")

DeviceCodeInfo = provider(
    doc = "The CUDA code of a target and of all below it.",
    fields = {
        "device_links": "A depset of the linker inputs that hold a device link.",
        "has_lto": "Whether some of `relocatable` is still to be optimised at the link.",
        "loose": "A depset of what `cuda_objects` made and no `cuda_library` has taken.",
        "relocatable": "A depset of the objects that a device link takes.",
    },
)

_ReachedInfo = provider(doc = "The DeviceCodeInfo below a target of another kind.", fields = ["code"])

_DEPS = ["deps", "implementation_deps"]

def device_code_of(targets):
    """One DeviceCodeInfo for all of `targets`, which have had `device_code_aspect`."""
    found = [each[DeviceCodeInfo] if DeviceCodeInfo in each else each[_ReachedInfo].code for each in targets if DeviceCodeInfo in each or _ReachedInfo in each]
    return DeviceCodeInfo(
        has_lto = any([each.has_lto for each in found]),
        **{field: depset(transitive = [getattr(each, field) for each in found]) for field in ("device_links", "loose", "relocatable")}
    )

def _device_code_aspect_impl(target, ctx):
    lists = [getattr(ctx.rule.attr, name, None) for name in _DEPS]
    code = device_code_of([dep for each in lists if type(each) == "list" for dep in each if type(dep) == "Target"])
    return [_ReachedInfo(code = code)] if DeviceCodeInfo not in target and CcInfo in target and (code.loose or code.relocatable) else []

device_code_aspect = aspect(
    implementation = _device_code_aspect_impl,
    doc = "Carries DeviceCodeInfo through `cc_library` and the like.",
    attr_aspects = _DEPS,
)

def prebuilt_archives(linker_inputs):
    """The static libraries that were not compiled here, which may hold device code.

    Args:
      linker_inputs: A list.

    Returns:
      A list of Files.
    """
    found = []
    for each in linker_inputs:
        found += [library.pic_static_library or library.static_library for library in each.libraries if not library.objects and not library.pic_objects]
        found += [file for file in each.additional_inputs if file.extension == "a"]
    return [file for file in found if file]

def device_link(ctx, compiler, *, gpus, objects, archives):
    """Declares the object that holds the linked device code, and registers it.

    nvcc does this for clang's objects too.

    Args:
      ctx: The rule's context.
      compiler: From `cuda_compiler`.
      gpus: As `compile_source` takes them.
      objects: A depset of Files.
      archives: Static libraries.

    Returns:
      The File.
    """
    output = ctx.actions.declare_file("_objs/%s.device_link/%s.o" % (ctx.label.name, ctx.label.name.rpartition("/")[2].replace(",", "_")))
    libraries = ctx.actions.args()
    libraries.add_all(archives, uniquify = True)
    libraries.add("--")

    # --keep fixes the temporary files' names, as --objdir-as-tempdir does for a compilation.
    args = ctx.actions.args()
    args.add_all(["--device-link", "--keep", "--keep-dir", output.dirname, "--cudadevrt=none"])
    args.add_all(NVCC.host_flags(compiler, [flag for flag in compiler.host.target_flags if "coverage" not in flag and not flag.startswith("-fprofile")]))
    args.add_all(gencode_flags(gpus.capabilities, gpus.ptx))
    if gpus.lto:
        args.add_all(["-dlto"] + ["-Xptxas=" + flag for flag in compiler.ptxasopts])
    if compiler.dialect != NVCC:
        args.add("--allow-unsupported-compiler")
    args.add_all(compiler.linkopts)
    args.add_all(objects)
    run_compiler(
        ctx,
        compiler,
        step = "link",
        args = [libraries, args],
        inputs = depset(archives + ctx.files.additional_linker_inputs, transitive = [objects]),
        outputs = [output],
        mnemonic = "CudaDeviceLink",
        progress_message = "Linking the device code of %{label}",
    )
    return output
