"""The cuda_library and cuda_objects rules."""

load("@rules_cc//cc:find_cc_toolchain.bzl", "use_cc_toolchain")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load("//rules/private/sandbox:component.bzl", "path_in_repository")
load("//runtimes/cuda/private:capabilities.bzl", "CudaCapabilitiesInfo", "at_least", "minimum_of", "parse_or_fail")
load(":cuda_compile.bzl", "COMPILE_ATTRS", "CudaSourcesInfo", "compile_source", "cuda_compiler", "expand")
load(":device_link.bzl", "DeviceCodeInfo", "device_code_aspect", "device_code_of", "device_link", "prebuilt_archives")
load(":embedded_kernels.bzl", "archive", "cc_arguments")

visibility("//rules")

_SOURCES = [".cc", ".cpp", ".cu"]
_CPP_HEADERS = [".h", ".hh", ".hpp", ".inc", ".inl"]

# The flags that the rules set themselves, by the attribute to use instead.
_RESERVED = {
    "archs": ["-arch", "--gpu-architecture", "-code", "--gpu-code", "-gencode", "--generate-code"],
    "rdc": ["-dc", "--device-c", "-dlink", "--device-link", "-fgpu-rdc", "-rdc", "--relocatable-device-code"],
}

_DefinesInfo = provider(doc = "The `defines` that reach CUDA rules, and not C++ rules.", fields = ["defines"])

def _compilation_context(ctx, cc, headers_in_srcs):
    """Made by `cc_common.compile`, so that it has the module map that `layering_check` needs."""
    folders = expand(ctx, "includes")
    for folder in folders:
        if folder.startswith("/"):
            fail("\n%s: %r in `includes` is an absolute path. Name a folder relative to the package." % (ctx.label, folder))

    # Bazel takes only the extensions that it knows for private headers.
    private = [file for file in headers_in_srcs if "." + file.extension in _CPP_HEADERS and not file.is_directory]
    context, _ = cc_common.compile(
        name = ctx.label.name,
        public_hdrs = ctx.files.hdrs + [file for file in headers_in_srcs if file not in private],
        private_hdrs = private,
        system_includes = [
            "/".join([part for part in (root, ctx.label.workspace_root, ctx.label.package, folder) if part]) or "."
            for folder in folders
            for root in ("", ctx.bin_dir.path)
        ],
        defines = ctx.attr.host_defines,
        compilation_contexts = [dep[CcInfo].compilation_context for dep in ctx.attr.deps],
        **cc
    )
    return context

def _gpus(ctx, compiler):
    listed = parse_or_fail(ctx.label, ctx.attr.archs)
    if not listed.capabilities:
        listed = ctx.attr._capabilities[CudaCapabilitiesInfo]
    capabilities, ptx = at_least(ctx.label, minimum_of(compiler.context), listed.capabilities, listed.ptx)
    lto = listed.lto or compiler.wants_lto
    if lto and compiler.dialect.name != "nvcc":
        fail("\n%s: Only nvcc has device LTO. Remove -dlto or lto_, or build with --%s=nvcc." % (ctx.label, ctx.attr._compiler.label))
    return struct(capabilities = capabilities, ptx = ptx, lto = lto, needs_rdc = listed.lto)

def _prepare(ctx):
    """What both rules start with."""
    cc = cc_arguments(ctx)
    sources = [file for file in ctx.files.srcs if file.is_directory or "." + file.extension in _SOURCES]
    context = _compilation_context(ctx, cc, [file for file in ctx.files.srcs if file.is_directory or "." + file.extension not in _SOURCES])
    defines = depset(ctx.attr.defines, transitive = [dep[_DefinesInfo].defines for dep in ctx.attr.deps if _DefinesInfo in dep])
    own_defines = ['BAZEL_CURRENT_REPOSITORY="%s"' % ctx.label.workspace_name] + defines.to_list() + ctx.attr.local_defines + ctx.attr.host_local_defines
    compiler = cuda_compiler(ctx, sources, context, own_defines)
    for flag in compiler.copts + compiler.linkopts:
        for attribute, reserved in _RESERVED.items():
            if flag.partition("=")[0] in reserved:
                fail("\n%s: The rule sets %s itself. Remove the flag, and use the attribute `%s`." % (ctx.label, flag, attribute))
    return struct(below = device_code_of(ctx.attr.deps), cc = cc, compiler = compiler, defines = defines, gpus = _gpus(ctx, compiler), sources = sources)

def _compile(ctx, target, kind):
    """A struct of the `objects` of all sources, and the `notes` that gcov needs."""
    objects, notes = [], []
    for source in target.sources:
        # nvcc lists its temporary files, which are named after the object, between commas.
        path = "_objs/%s/%s%s.o" % (ctx.label.name, path_in_repository(source), ".rdc" if kind == "relocatable" else "")
        output = (ctx.actions.declare_directory if source.is_directory else ctx.actions.declare_file)(path.replace(",", "_"))
        notes += compile_source(ctx, target.compiler, source = source, output = output, kind = kind, gpus = target.gpus)
        objects.append(output)
    return struct(objects = tuple(objects), notes = tuple(notes))

def _archived(ctx, target, suffix, objects, alwayslink, flags = [], inputs = []):
    """A linker input with a static library of `objects`, if there are any."""
    libraries = [archive(target.cc, ctx.label.name + suffix, objects, alwayslink)[1]] if objects else []
    return cc_common.create_linker_input(owner = ctx.label, libraries = depset(libraries), user_link_flags = flags, additional_inputs = depset(inputs))

def _files_of(linker_inputs):
    return [library.pic_static_library or library.static_library for each in linker_inputs for library in each.libraries]

def _providers(ctx, target, *, files, linker_inputs, notes):
    # The runtime's headers count as this target's own, also for `layering_check`.
    runtime = ctx.attr._runtime[CcInfo]
    headers = cc_common.merge_cc_infos(direct_cc_infos = [CcInfo(compilation_context = target.compiler.context), runtime])
    runfiles = [each[DefaultInfo].default_runfiles for each in ctx.attr.deps + ctx.attr.data + [ctx.attr._runtime]]
    return [
        DefaultInfo(files = depset(files), runfiles = ctx.runfiles(ctx.files.data).merge_all(runfiles)),
        CcInfo(compilation_context = headers.compilation_context, linking_context = cc_common.create_linking_context(linker_inputs = linker_inputs)),
        coverage_common.instrumented_files_info(ctx, source_attributes = ["hdrs", "srcs"], dependency_attributes = ["data", "deps"], metadata_files = notes),
        CudaSourcesInfo(compiler = target.compiler, gpus = target.gpus),
        _DefinesInfo(defines = target.defines),
    ]

def _linker_inputs_below(ctx):
    return [dep[CcInfo].linking_context.linker_inputs for dep in ctx.attr.deps + [ctx.attr._runtime]]

def _cuda_objects_impl(ctx):
    # Only the form that a cuda_library takes is compiled.
    target = _prepare(ctx)
    whole, relocatable = _compile(ctx, target, "object"), _compile(ctx, target, "relocatable")
    loose = [struct(
        has_lto = target.gpus.lto,
        linker_input = _archived(ctx, target, "", relocatable.objects, alwayslink = True),
        relocatable = relocatable,
        whole = whole,
    )] if target.sources else []
    below = target.below
    return _providers(ctx, target, files = relocatable.objects, linker_inputs = depset(transitive = _linker_inputs_below(ctx), order = "topological"), notes = []) + [
        DeviceCodeInfo(device_links = below.device_links, has_lto = below.has_lto, loose = depset(loose, transitive = [below.loose]), relocatable = below.relocatable),
    ]

def _device_runtime(ctx):
    for file in ctx.files._static_libraries:
        if file.basename == "libcudadevrt.a":
            return file
    fail("\n%s: `rdc` needs libcudadevrt.a, which the component cuda_cudart lacks. Give the component an archive that has it." % ctx.label)

def _library(ctx, links_dependencies):
    target = _prepare(ctx)
    below, loose = target.below, target.below.loose.to_list()
    is_rdc = ctx.attr.rdc or target.gpus.needs_rdc
    own = _compile(ctx, target, "relocatable" if is_rdc else "object")
    parts = [own] + [each.relocatable if is_rdc else each.whole for each in loose]
    objects = [file for part in parts for file in part.objects]
    relocatable = depset(objects if is_rdc else [], transitive = [below.relocatable])
    has_lto = below.has_lto or (is_rdc and any([target.gpus.lto] + [each.has_lto for each in loose]))

    # A device link refers to every relocatable object, so those are always linked.
    archived = own.objects if is_rdc else objects
    code = _archived(ctx, target, "", archived, ctx.attr.alwayslink or is_rdc, expand(ctx, "host_linkopts"), ctx.files.additional_linker_inputs)
    taken = [each.linker_input for each in loose] if is_rdc else []
    after, linked = depset(transitive = _linker_inputs_below(ctx), order = "topological"), []
    if is_rdc or (links_dependencies and relocatable):
        # This link takes the place of those below it, which then never run. A program can still
        # reach one by another path. So each is an archive, which the linker needs only the first of.
        replaced = {each: None for each in below.device_links.to_list()}
        kept = [each for each in after.to_list() if each not in replaced]
        after, runtime = depset(kept, order = "topological"), _device_runtime(ctx)
        gpus = struct(capabilities = target.gpus.capabilities, ptx = target.gpus.ptx, lto = has_lto)
        output = device_link(ctx, target.compiler, gpus = gpus, objects = relocatable, archives = prebuilt_archives(kept) + [runtime])

        # With no relocatable objects before it, nothing would have referred to it yet.
        alwayslink = not (is_rdc and own.objects)

        # As a library, cc_shared_library would link all of the device runtime, used or not.
        linked = [_archived(ctx, target, ".device_link", [output], alwayslink, [runtime.path], [runtime])]
    return _providers(
        ctx,
        target,
        # With sources, the device link is no default output: a dependent may hold what they call.
        files = _files_of([code]) or _files_of(linked),
        linker_inputs = depset([code] + linked + taken, transitive = [after], order = "topological"),
        notes = [file for part in parts for file in part.notes],
    ) + [
        DeviceCodeInfo(device_links = depset(linked, transitive = [below.device_links]), has_lto = has_lto, loose = depset(), relocatable = relocatable),
        OutputGroupInfo(device_link = _files_of(linked), objects = objects),
    ]

_OBJECTS_ATTRS = COMPILE_ATTRS | {
    "archs": attr.string_list(doc = "The capabilities to build, instead of those of `--//runtimes/cuda:capabilities`."),
    "data": attr.label_list(doc = "Files for the runfiles of each program that depends on it.", allow_files = True),
    "defines": attr.string_list(doc = "Macros for this target and for each CUDA rule that depends on it."),
    "deps": attr.label_list(doc = "CUDA and C++ libraries.", aspects = [device_code_aspect], providers = [CcInfo]),
    "hdrs": attr.label_list(doc = "Headers that the sources and dependents include.", allow_files = True),
    "host_copts": attr.string_list(doc = "More flags for the host compiler."),
    "host_defines": attr.string_list(doc = "Macros for this target and for every dependent, C++ rules included."),
    "host_local_defines": attr.string_list(doc = "The same as `local_defines`."),
    "includes": attr.string_list(doc = "Folders of the package that this target and its dependents search for headers."),
    "local_defines": attr.string_list(doc = "Macros for this target alone."),
    "ptxasopts": attr.string_list(doc = "More flags for ptxas."),
    "srcs": attr.label_list(doc = "Sources, each compiled as CUDA in an action of its own, and their private headers. A generated directory is one action.", allow_files = _SOURCES + _CPP_HEADERS + [".cuh"]),
    "_runtime": attr.label(default = "//runtimes/cuda:runtime", providers = [CcInfo]),
}

LIBRARY_ATTRS = _OBJECTS_ATTRS | {
    "additional_linker_inputs": attr.label_list(doc = "Files that `linkopts` or `host_linkopts` name with `$(location)`.", allow_files = True),
    "alwayslink": attr.bool(doc = "Links every object, even one that nothing refers to."),
    "host_linkopts": attr.string_list(doc = "Flags for the link of each program that depends on it."),
    "linkopts": attr.string_list(doc = "More flags for nvcc's device link, which only `rdc` has."),
    "rdc": attr.bool(doc = "Lets device code call into other sources, and links it with all relocatable device code in `deps`."),
    "_static_libraries": attr.label(default = "@cuda_cudart//:static_libraries"),
}

def _rule(implementation, attrs, doc):
    return rule(
        implementation = implementation,
        doc = doc,
        attrs = attrs,
        fragments = ["cpp"],
        provides = [CcInfo],
        toolchains = use_cc_toolchain(),
        _skylark_testable = True,  # For toolchain_flags.bzl.
    )

cuda_objects = _rule(_cuda_objects_impl, _OBJECTS_ATTRS, """Compiles CUDA sources for a `cuda_library`, `cuda_binary` or `cuda_test` to link.

The objects are relocatable if that target has `rdc`. C++ rules get only the headers.
""")

cuda_library = _rule(lambda ctx: _library(ctx, links_dependencies = False), LIBRARY_ATTRS, """Compiles host and device code with the locked CUDA and the C++ toolchain.

C++ rules can depend on it, and get `//runtimes/cuda:runtime` with it. The output group `objects`
has the object files, and `device_link` has the linked device code of `rdc`.
""")

cuda_program_library = _rule(lambda ctx: _library(ctx, links_dependencies = True), LIBRARY_ATTRS, "A `cuda_library` that links the device code of `deps` even without `rdc`.")
