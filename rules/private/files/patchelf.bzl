"""The patchelf rule."""

load("//rules/private:providers.bzl", "ElfEditsInfo")
load("//rules/private/python:tool.bzl", "TOOLCHAIN", "run_tool")

visibility(["//rules", "//rules/private/sandbox"])

EDIT_ATTRS = {
    "add_debug_tag": attr.bool(doc = "Adds DT_DEBUG, which a debugger needs to run a library as a program."),
    "add_needed": attr.string_list(doc = "Libraries to add to DT_NEEDED."),
    "add_rpath": attr.string_list(doc = "Folders to append to the rpath."),
    "clear_rpath": attr.bool(doc = "Removes the whole rpath."),
    "clear_symbol_versions": attr.string_list(doc = "Symbols that lose their version."),
    "execstack": attr.string(
        doc = "Whether to `set` or `clear` the request for an executable stack.",
        values = ["", "set", "clear"],
    ),
    "interpreter": attr.string(doc = "The new dynamic loader of an executable."),
    "no_default_lib": attr.bool(doc = "Keeps the loader from searching the default folders."),
    "os_abi": attr.string(doc = "The new OS ABI, such as `sysv` or `linux`."),
    "page_size": attr.int(doc = "The page size to lay the new segment out for, if not the file's own."),
    "remove_needed": attr.string_list(doc = "Libraries to remove from DT_NEEDED."),
    "remove_rpath": attr.string_list(doc = "Folders to remove from the rpath."),
    "rename_dynamic_symbols": attr.string_dict(doc = "Old name to new name, for imports and exports. A renamed import loses its version."),
    "replace_needed": attr.string_dict(doc = "Old library to new library, in DT_NEEDED and the version needs."),
    "set_rpath": attr.string(doc = "The new rpath, such as `$ORIGIN`."),
    "soname": attr.string(doc = "The new DT_SONAME, which is also the output's name."),
    "use_runpath": attr.bool(doc = "Writes the rpath as DT_RUNPATH, which `LD_LIBRARY_PATH` beats, instead of DT_RPATH."),
}

# Where gpu_sandbox.elf.Edits has another name.
_FIELDS = {"clear_rpath": "remove_rpath", "remove_rpath": "remove_rpath_entries"}

def _edits(attrs):
    edits = {_FIELDS.get(name, name): getattr(attrs, name) for name in EDIT_ATTRS if getattr(attrs, name)}
    if attrs.execstack:
        edits["execstack"] = attrs.execstack == "set"
    if edits.pop("use_runpath", False):
        edits["rpath_tag"] = "runpath"
    elif attrs.set_rpath or attrs.add_rpath:
        edits["rpath_tag"] = "rpath"
    return edits

def _patchelf_impl(ctx):
    if bool(ctx.file.src) == bool(ctx.file.shared_library):
        fail("%s: name the file to edit in `src` or in `shared_library`, and not in both." % ctx.label)
    if "/" in ctx.attr.soname or ctx.attr.soname in (".", ".."):
        fail("%s: the soname %r is no file name. Write one such as libfoo.so.1." % (ctx.label, ctx.attr.soname))
    src = ctx.file.src or ctx.file.shared_library
    out = ctx.actions.declare_file("%s/%s" % (ctx.label.name, ctx.attr.soname or src.basename))
    stamp = ctx.actions.declare_file(ctx.label.name + ".checked")
    edits = _edits(ctx.attr)
    request = {"edits": edits, "out": out.path, "src": src.path}
    run_tool(
        ctx,
        action = "patchelf",
        request = request,
        inputs = [src],
        outputs = [out],
        mnemonic = "PatchElf",
        progress_message = "Editing %{output}",
    )
    run_tool(
        ctx,
        action = "patchelf_check",
        request = request | {"stamp": stamp.path},
        inputs = [src, out],
        outputs = [stamp],
        mnemonic = "CheckElf",
        progress_message = "Confirming the edits of %{label} with LIEF",
    )
    return [
        DefaultInfo(files = depset([out]), runfiles = ctx.runfiles([out])),
        OutputGroupInfo(_validation = depset([stamp])),
        ElfEditsInfo(edits = edits),
    ]

patchelf = rule(
    implementation = _patchelf_impl,
    doc = """Edits a copy of an ELF file, in one action that only appends. LIEF confirms the result.

The output is `<name>/<soname, else the input's base name>`. The edits apply in this order: soname,
needed libraries (remove, add, replace), rpath (set, add, remove), symbols.
""",
    attrs = EDIT_ATTRS | {
        "shared_library": attr.label(doc = "Another name for `src`.", allow_single_file = True),
        "src": attr.label(doc = "The library or executable to edit.", allow_single_file = True),
    },
    toolchains = [TOOLCHAIN],
)
