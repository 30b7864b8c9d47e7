"""The repositories that building from source takes: @hip_compiler, @composable_kernel and @tensile."""

load("//rules/private/repo:repo_text.bzl", "from_tag", "write_file")
load("//rules/private/repo:repo_tool.bzl", "SOURCE_ATTRS", "call_macro", "clean_up", "fetch_packages", "host_tools", "local_path", "run_repo_tool")
load(":debian.bzl", "MIRROR_ATTRS", "fetch_locked")

visibility("private")

# This wheel holds the whole source of Composable Kernel 1.2.0, which has no package of its own.
_CK_WHEEL = {
    "file": "amd_aiter-0.1.7.post2.dev18-py3-none-any.whl",
    "name": "amd-aiter",
    "sha256": "fe139d74438217c35e87e3b961166bac8db2d381eadccb371da2e63615f05a31",
    "version": "0.1.7.post2.dev18",
}

# Each part of a compiler's repository, and where a ROCm tree may have it.
_PARTS_OF_ROCM = {
    "amdgcn/bitcode": ["amdgcn/bitcode", "lib/llvm/amdgcn/bitcode"],
    "include/hip": ["include/hip"],
    "llvm/bin/clang": ["llvm/bin/clang", "lib/llvm/bin/clang"],
    "share/hip/version": ["share/hip/version", "bin/.hipVersion"],
}

def _link_to_rocm(rctx, root):
    for part, places in _PARTS_OF_ROCM.items():
        found = [root.get_child(place) for place in places if root.get_child(place).exists]
        if not found:
            fail("\n%s: has no %s. Name the top of a ROCm with its compiler in rocm.compiler(path = ...)." % (root, " and no ".join(places)))
        rctx.symlink(found[0], part)

def _compiler_impl(rctx):
    if rctx.attr.path:
        _link_to_rocm(rctx, local_path(rctx, from_tag(rctx, rctx.attr.path), "the `path` of rocm.compiler"))
    elif rctx.os.arch not in ["amd64", "x86_64"]:
        fail("\nThe locked HIP compiler is for x86-64, not %s. Name your own ROCm in rocm.compiler(path = ...)." % rctx.os.arch)
    else:
        tools = host_tools(rctx)
        packages = fetch_locked(rctx, tools, Label("//runtimes/rocm:compiler.lock.json"))
        rctx.report_progress("Unpacking the HIP compiler")
        run_repo_tool(rctx, tools, "hip_compiler", {"packages": [str(path) for path in packages]})
        clean_up(rctx)
    write_file(rctx, "BUILD.bazel", call_macro(Label(":hip_compiler.bzl"), "compiler_target"))

_compiler_repository = repository_rule(
    implementation = _compiler_impl,
    attrs = MIRROR_ATTRS | {"path": attr.string()},
)

def _composable_kernel_impl(rctx):
    tools = host_tools(rctx)
    if rctx.attr.path:
        source = local_path(rctx, from_tag(rctx, rctx.attr.path), "the `path` of rocm.composable_kernel")

        # Links follow every other change to a tree.
        for template in ["CMakeLists.txt", "include/ck/config.h.in", "include/ck/version.h.in"] if source.is_dir else []:
            rctx.watch(source.get_child(template))
    else:
        source = fetch_packages(rctx, tools, [_CK_WHEEL])[0]
    run_repo_tool(rctx, tools, "ck_unpack", {"source": str(source)})
    clean_up(rctx)
    write_file(rctx, "BUILD.bazel", call_macro(Label("//rules/private/kernels:ck_targets.bzl"), "composable_kernel_targets"))

_composable_kernel_repository = repository_rule(
    implementation = _composable_kernel_impl,
    attrs = SOURCE_ATTRS | {"path": attr.string()},
)

def _own_source(rctx, key):
    """The path in an attribute of rocm.tensile, or nothing. Its files are copied, so all are watched."""
    if not getattr(rctx.attr, key):
        return ""
    path = local_path(rctx, from_tag(rctx, getattr(rctx.attr, key)), "the `%s` of rocm.tensile" % key)
    if path.is_dir:
        rctx.watch_tree(path)
    return str(path)

def _tensile_impl(rctx):
    tools = host_tools(rctx)
    request = {key: _own_source(rctx, key) for key in ["logic", "path"]}
    locked = fetch_locked(rctx, tools, Label("//runtimes/rocm:tensile.lock.json"))
    rctx.report_progress("Unpacking Tensile")
    catalogue = json.decode(run_repo_tool(rctx, tools, "tensile_unpack", request | {"locked": [str(path) for path in locked]}))
    clean_up(rctx)
    macro = Label("//rules/private/kernels:tensile_generator.bzl")
    write_file(rctx, "BUILD.bazel", call_macro(macro, "tensile_target", is_locked = not rctx.attr.path, **catalogue))

_tensile_repository = repository_rule(
    implementation = _tensile_impl,
    attrs = MIRROR_ATTRS | {"logic": attr.string(), "path": attr.string()},
)

BUILD_TOOL_TAGS = {
    "compiler": tag_class(
        doc = "Compiles HIP with your own ROCm, and the host's C++ headers, instead of the locked Clang.",
        attrs = {"path": attr.string(doc = "The top of the ROCm tree, such as `/opt/rocm`.", mandatory = True)},
    ),
    "composable_kernel": tag_class(
        doc = "Says where Composable Kernel's source comes from. By default it is a locked wheel, fetched with pip.",
        attrs = SOURCE_ATTRS | {"path": attr.string(doc = "Your own source tree, or an archive that holds one.")},
    ),
    "tensile": tag_class(
        doc = "Replaces what `tensile_library` takes from the locked source package of Debian's rocBLAS.",
        attrs = {
            "logic": attr.string(doc = "A folder of logic files, or an archive of one, in place of rocBLAS's `Logic/asm_full`."),
            "path": attr.string(doc = "Your own source tree of Tensile, or an archive that holds one."),
        },
    ),
}

def _settings(mctx, name, keys):
    """The attributes of the tag that is nearest to the root module."""
    tags = [tag for module in mctx.modules for tag in getattr(module.tags, name)]
    return {key: getattr(tags[0], key) for key in keys} if tags else {}

def declare_build_tools(mctx, mirrors):
    """Declares the repositories. `mirrors` has the values of MIRROR_ATTRS."""
    _compiler_repository(name = "hip_compiler", **(_settings(mctx, "compiler", ["path"]) | mirrors))
    _composable_kernel_repository(name = "composable_kernel", **_settings(mctx, "composable_kernel", ["path"] + SOURCE_ATTRS.keys()))
    _tensile_repository(name = "tensile", **(_settings(mctx, "tensile", ["logic", "path"]) | mirrors))
