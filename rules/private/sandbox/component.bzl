"""Says which files make up a component of a sandbox."""

load("//rules/private:providers.bzl", "ComponentInfo", "ElfEditsInfo")
load("//rules/private/files:patchelf.bzl", "patchelf")

visibility(["//rules/private/kernels", "//runtimes/cuda/private", "//runtimes/rocm/private"])

ROLES = ["runtime", "tool", "header", "license"]

def path_in_repository(file):
    """A File's path below the root of its repository."""
    return file.short_path.split("/", 2)[2] if file.short_path.startswith("../") else file.short_path

def path_in_package(file):
    """A File's path below the package that it belongs to."""
    path = path_in_repository(file)
    return path.removeprefix(file.owner.package + "/") if file.owner.package else path

def edits_of(target):
    """The ELF edits that made the file of `target`, if a `patchelf` rule did."""
    return target[ElfEditsInfo].edits if ElfEditsInfo in target else {}

def _component_impl(ctx):
    files = {
        path_in_package(file): struct(file = file, role = role, edits = {})
        for role in ROLES
        for file in getattr(ctx.files, role)
    } | {
        path: struct(file = target[DefaultInfo].files.to_list()[0], role = "runtime", edits = edits_of(target))
        for target, path in ctx.attr.placed.items()
    }
    return [
        DefaultInfo(files = depset([each.file for each in files.values() if each.role in ["runtime", "tool"]])),
        ComponentInfo(name = ctx.attr.component, index = ctx.file.index, files = files),
    ]

component = rule(
    implementation = _component_impl,
    doc = "A component. A file listed under a role has the same path in the sandbox as in its package.",
    attrs = {role: attr.label_list(allow_files = True) for role in ROLES} | {
        "component": attr.string(doc = "Its name in the manifest."),
        "index": attr.label(doc = "What unpacking found out about it, as JSON.", allow_single_file = True),
        "placed": attr.label_keyed_string_dict(doc = "A file, to its path in the sandbox.", allow_files = True),
    },
)

def unpacked_component(name, found, compiled = []):
    """Declares the component of a repository's files, with the ELF edits that they need.

    Args:
      name: The target.
      found: What `actions/repository.py` says of the component.
      compiled: Targets for more of its libraries.

    Returns:
      Each role, to the labels of the files that have it, before any edit.
    """
    for path, edits in found["edits"].items():
        # The rule writes DT_RPATH by default, and takes words where `elf.Edits` takes booleans.
        attributes = {key: "clear" if key == "execstack" else value for key, value in edits.items() if key != "rpath_tag"}
        patchelf(name = "patched/" + path, src = path, **attributes)
    moved = {path: "patched/" + path for path in found["edits"]} | found["stored_as"]
    files = {role: [path for path, each in found["roles"].items() if each == role and path not in found["stored_as"]] for role in ROLES}
    files["runtime"] += compiled
    component(
        name = name,
        component = found["name"],
        index = found["index"],
        placed = {label: path for path, label in moved.items()},
        visibility = ["//visibility:public"],
        **{role: [path for path in paths if path not in moved] for role, paths in files.items()}
    )
    return files

def _unavailable_impl(ctx):
    fail("\n" + ctx.attr.message)

unavailable = rule(
    implementation = _unavailable_impl,
    doc = "Fails the analysis of whatever needs it, with a message.",
    attrs = {"message": attr.string(mandatory = True)},
)
