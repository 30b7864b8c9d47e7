"""Rules that say which files make up a component of a sandbox."""

load(":providers.bzl", "ComponentInfo", "ElfEditsInfo")

def path_in_repository(file):
    """A File's path below the root of its repository."""
    return file.short_path.split("/", 2)[2] if file.short_path.startswith("../") else file.short_path

def path_in_package(file):
    """A File's path below the package that it belongs to."""
    path = path_in_repository(file)
    return path.removeprefix(file.owner.package + "/") if file.owner.package else path

def _is_library(file):
    return not file.is_directory and ".so." in file.basename + "."

def _component_impl(ctx):
    files = {
        role: {path_in_package(file): file for file in getattr(ctx.files, role)}
        for role in ["runtime", "tool", "header", "license"]
    }
    edits = {}
    placed = ctx.attr.placed.items() + [(target, "") for target in ctx.attr.loose]
    for target, given in placed:
        for file in target[DefaultInfo].files.to_list():
            path = given or ("lib/" + file.basename if _is_library(file) else path_in_package(file))
            role = {"bin": "tool", "include": "header", "licenses": "license"}.get(path.partition("/")[0], "runtime")
            if files[role].setdefault(path, file) != file:
                fail("%s: %s and %s would both be %s. Leave one out." % (ctx.label, files[role][path].path, file.path, path))
            if ElfEditsInfo in target:
                edits[path] = target[ElfEditsInfo].edits

    base = ctx.attr.like[ComponentInfo] if ctx.attr.like else None
    if base:
        files = {role: base.files[role] | own for role, own in files.items()}
    return [
        DefaultInfo(files = depset(files["runtime"].values() + files["tool"].values())),
        ComponentInfo(
            name = base.name if base else ctx.attr.component,
            version = base.version if base else ctx.attr.version,
            license = base.license if base else ctx.attr.spdx,
            index = base.index if base else ctx.file.index,
            files = files,
            edits = edits,
        ),
    ]

component = rule(
    implementation = _component_impl,
    doc = "A component. A file listed under a role has the same path in the sandbox as in its package.",
    attrs = {
        "component": attr.string(doc = "Its name in the manifest."),
        "header": attr.label_list(allow_files = True),
        "index": attr.label(doc = "Its packages and hashes, as JSON.", allow_single_file = True),
        "license": attr.label_list(allow_files = True),
        "like": attr.label(doc = "A component to start from.", providers = [ComponentInfo]),
        "loose": attr.label_list(doc = "Libraries for lib/, and files that keep their path.", allow_files = True),
        "placed": attr.label_keyed_string_dict(doc = "A file or directory, to its path in the sandbox.", allow_files = True),
        "runtime": attr.label_list(allow_files = True),
        "spdx": attr.string(default = "NOASSERTION"),
        "tool": attr.label_list(allow_files = True),
        "version": attr.string(default = "unknown"),
    },
)

def _unavailable_impl(ctx):
    fail("\n" + ctx.attr.message)

unavailable = rule(
    implementation = _unavailable_impl,
    doc = "Fails the analysis of whatever needs it, with a message.",
    attrs = {"message": attr.string(mandatory = True)},
)
