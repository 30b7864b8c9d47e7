"""The targets that give a C++ program a component's headers and libraries, sealed.

LD_LIBRARY_PATH comes before a DT_RUNPATH, which NVIDIA's libraries have, but after a DT_RPATH. So
whatever links to a component gets a DT_RPATH, and itself needs every library that another may need.

That takes flags. But `cc_shared_library` hands its dependents only the shared libraries that it
was linked to, without flags or static libraries. Such a dependent gets a DT_RUNPATH, so it must
not need any of NVIDIA's libraries itself: the shared library below it loads them. Its own calls
are linked to a stub, whose soname is that of an empty library.
"""

load("@cuda_lock//:lock.bzl", "REPOSITORIES", "TOOLKITS")
load("@rules_cc//cc:find_cc_toolchain.bzl", "CC_TOOLCHAIN_ATTRS", "use_cc_toolchain")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load("//rules/private/python:tool.bzl", "TOOLCHAIN")
load("//rules/private/sandbox:sandbox.bzl", "by_architecture")
load("//runtimes/cuda:components.bzl", "COMPONENTS")
load(":exported.bzl", "exporting")
load(":linking.bzl", "LINK_FOLDER", "library_to_link", "link_stub")

visibility("//runtimes/cuda")

# The shim seals the folder that it is in, so every target puts its libraries in this one, below
# Bazel's _solib folder. A program's runfiles then hold just the components that it links to.
_FOLDER = "gpu_sandbox_cuda/"

_TAGS = ["LINKABLE_MORE_THAN_ONCE", "manual"]

def _is_plugin(name, optional):
    """Whether a library is only for another to open, as NVSHMEM's transports are."""
    return not name.startswith("lib") or name.startswith(tuple([pattern.removeprefix("lib/").partition("*")[0] for pattern in optional]))

def _linker_script(ctx, name, text):
    script = ctx.actions.declare_file("%s.scripts/%s" % (ctx.label.name, name))
    ctx.actions.write(script, text + "\n")
    return script

def _searched(ctx, folder):
    """A library to link that adds nothing but `folder`, to the linker's search and to the rpath."""
    name = "%s.%sifso" % (ctx.label.name, folder.replace("/", "."))
    return library_to_link(ctx, interface_library = _linker_script(ctx, name, "/* Only its folder counts. */"), interface_library_symlink_path = folder + name)

def _as_needed(ctx, for_linker, for_program, folder):
    """Two libraries to link, which stand for `--as-needed`.

    Bazel passes both as the same -l, and the linker finds the first, a script that names the second.
    """
    link = ctx.actions.declare_file("%s.link/libgpu_sandbox_link_%s.so" % (ctx.label.name, for_program.basename.replace(".", "_")))
    ctx.actions.symlink(output = link, target_file = for_linker)
    second = library_to_link(ctx, interface_library = link, dynamic_library = for_program, dynamic_library_symlink_path = folder + for_program.basename)
    path = "/".join([".."] + second.interface_library.path.split("/")[-2:])
    return [library_to_link(ctx, interface_library = _linker_script(ctx, link.basename, 'INPUT(AS_NEEDED("%s"))' % path)), second]

def _sealed_libraries_impl(ctx):
    if [flag for flag in ctx.fragments.cpp.linkopts if "-enable-new-dtags" in flag]:
        fail("\n--linkopt has --enable-new-dtags, which would let LD_LIBRARY_PATH replace CUDA's libraries. Remove it, or move it to the `linkopts` of the programs that want it.")
    linked = [file for file in ctx.files.srcs if not _is_plugin(file.basename, ctx.attr.optional)]
    soname = "libgpu_sandbox_%s.so.0" % ctx.label.name
    stub = _as_needed(ctx, link_stub(ctx, "stub", soname, libraries = linked), link_stub(ctx, soname, soname), LINK_FOLDER)
    pairs = {file: _as_needed(ctx, file, file, _FOLDER) for file in ctx.files.srcs}
    handed_on = [_searched(ctx, _FOLDER), _searched(ctx, LINK_FOLDER)] + stub + [each for file in linked for each in pairs[file]]
    real = [pairs[file][1].dynamic_library for file in linked]
    runfiles = [pair[1].dynamic_library for pair in [stub] + pairs.values()]

    # Passed as a static library, this script comes before the stub and is not handed on.
    first = _linker_script(ctx, "lib%s.a" % ctx.label.name, "\n".join(['INPUT("%s")' % file.basename for file in real]))
    archives = ctx.files.static_libraries
    flags = [file.path for file in archives] + ["-Wl,--disable-new-dtags", "-Wl,--push-state,--no-as-needed"]
    flags += ["-l:" + file.basename for file in real] + ["-Wl,--pop-state"]
    return exporting(ctx, [
        cc_common.create_linker_input(owner = ctx.label, libraries = depset([cc_common.create_library_to_link(actions = ctx.actions, static_library = first)])),
        cc_common.create_linker_input(owner = ctx.label, libraries = depset(handed_on), user_link_flags = flags, additional_inputs = depset(archives + real)),
    ], runfiles)

_sealed_libraries = rule(
    implementation = _sealed_libraries_impl,
    attrs = CC_TOOLCHAIN_ATTRS | {
        "architecture": attr.string(),
        "deps": attr.label_list(providers = [CcInfo]),
        "optional": attr.string_list(doc = "Patterns of the files that need a library which the host may lack."),
        "srcs": attr.label_list(doc = "Shared libraries, each named as its soname.", allow_files = True),
        "static_libraries": attr.label_list(doc = "Only the members that are used are linked.", allow_files = True),
    },
    fragments = ["cpp"],
    provides = [CcInfo],
    toolchains = [TOOLCHAIN] + use_cc_toolchain(),
)

def _static_runtime_impl(ctx):
    archives = [file for file in ctx.files.static_libraries if file.basename == "libcudart_static.a"]
    if not archives:
        fail("\nThe component cuda_cudart has no libcudart_static.a. Give it an archive that has, with cuda.component.")
    library = cc_common.create_library_to_link(actions = ctx.actions, static_library = archives[0])
    return exporting(ctx, [cc_common.create_linker_input(owner = ctx.label, libraries = depset([library]), user_link_flags = ["-ldl", "-lpthread", "-lrt"])])

_static_runtime = rule(
    implementation = _static_runtime_impl,
    attrs = {"deps": attr.label_list(providers = [CcInfo]), "static_libraries": attr.label_list(allow_files = True)},
    provides = [CcInfo],
)

def link_targets(name, shim):
    """Declares a target for each component that the package has none for yet.

    Args:
      name: The private target that links the shim.
      shim: The shim's shared library.
    """
    common = {"architecture": by_architecture("x86_64", "aarch64"), "tags": _TAGS}
    runtime_headers = Label("@cuda_cudart//:cuda")
    _sealed_libraries(name = name, srcs = [shim], visibility = ["//visibility:private"], **common)
    _static_runtime(name = "cuda_cudart_static", static_libraries = [Label("@cuda_cudart//:static_libraries")], deps = [runtime_headers], tags = _TAGS)
    for component, data in (COMPONENTS | TOOLKITS[""].declared).items():
        # A program cannot hold two versions of one library, nor link to a stand-in for the driver.
        if native.existing_rule(component) or data.get("replaces") or data.get("library_dir", "lib") != "lib":
            continue
        hub = REPOSITORIES[component]
        if not data.get("families"):
            native.alias(name = component, actual = hub.same_package_label("headers"), tags = ["manual"])
            continue

        # Every library's headers include the CUDA runtime's, and take its pointers and streams.
        is_runtime = component == "cuda_cudart"
        base = [name, runtime_headers] if is_runtime else ["cuda_cudart"]
        _sealed_libraries(
            name = component,
            srcs = [hub.same_package_label("so_files")],
            optional = [file for each in data.get("exceptions", []) if "missing-library" in each["rules"] for file in each["files"]],
            static_libraries = [] if is_runtime else [hub.same_package_label("static_libraries")],
            deps = [hub.same_package_label("headers")] + base + [each for each in data.get("requires", []) if each not in base],
            **common
        )
