"""Gives each file of a sandbox its path, and writes the manifest."""

load(":component.bzl", "path_in_repository")
load(":providers.bzl", "ComponentInfo")
load(":tool.bzl", "TOOLCHAIN", "run_tool")

LayoutInfo = provider(
    doc = "A sandbox before it is assembled.",
    fields = {
        "by_role": "Role to the Files that have it.",
        "components": "The names of its components, sorted.",
    },
)

def layout_roots(name):
    """The `root_paths` under which the target `name` of this package puts its files."""
    return ["/".join([part for part in [native.package_name(), name, "*/root"] if part])]

def _at(ctx, group, path, file):
    """`file`, or a link to it, such that copy_to_directory puts it at `path`."""
    if path_in_repository(file) == path:
        return file
    declare = ctx.actions.declare_directory if file.is_directory else ctx.actions.declare_file
    link = declare(("%s/%s/root/%s" % (ctx.label.name, group, path)).removesuffix("/."))
    ctx.actions.symlink(output = link, target_file = file)
    return link

def _is_wanted(ctx, target, role):
    if target[ComponentInfo].name == "extra":  # The user has named each of these.
        return True
    if role == "header":
        return ctx.attr.headers or target[ComponentInfo].name in ctx.attr.headers_of
    return role != "tool" or ctx.attr.tools

def _layout_impl(ctx):
    sources = {"manifest.json": "the sandbox's manifest"}
    by_role = {"header": [], "license": [], "runtime": [], "tool": []}
    parts, inputs, outputs = [], [], []
    for number, target in enumerate(ctx.attr.parts):
        part = target[ComponentInfo]
        files = {}
        for role, paths in part.files.items():
            by_role[role] += paths.values()
            for path, file in paths.items() if _is_wanted(ctx, target, role) else []:
                if path in sources and not file.is_directory:
                    if role == "header":  # Components from one toolkit folder all bring its headers.
                        continue
                    fail("\n%s and %s would both be %s in the sandbox. Leave one out." % (sources[path], file.path, path))
                sources[path] = file.path
                files[path] = {"edits": part.edits.get(path, {}), "role": role, "source": file.path, "unchanged": file.is_source}
                inputs.append(file)
                outputs.append(_at(ctx, number, path, file))
        inputs += [part.index] if part.index else []
        parts.append({
            "files": files,
            "index": part.index.path if part.index else None,
            "license": part.license,
            "name": part.name,
            "version": part.version,
        })

    manifest = ctx.actions.declare_file(ctx.label.name + "/manifest/root/manifest.json")
    run_tool(
        ctx,
        action = "manifest",
        request = {
            "about": {
                "architecture": ctx.attr.architecture,
                "has_tools": ctx.attr.tools,
                "host_libraries": ctx.attr.host_libraries,
                "runtime": ctx.attr.runtime,
                "runtime_version": ctx.attr.runtime_version,
            },
            "out": manifest.path,
            "parts": [part for part in parts if part["files"]],
        },
        inputs = inputs,
        outputs = [manifest],
        mnemonic = "SandboxManifest",
        progress_message = "Writing the manifest of %{label}",
    )
    return [
        DefaultInfo(files = depset(outputs + [manifest])),
        LayoutInfo(by_role = by_role, components = sorted({part["name"]: None for part in parts if part["files"]})),
    ]

layout = rule(
    implementation = _layout_impl,
    attrs = {
        "architecture": attr.string(mandatory = True),
        "guards": attr.label_list(doc = "Targets whose analysis must succeed."),
        "headers": attr.bool(doc = "Whether every component's headers go in."),
        "headers_of": attr.string_list(doc = "Components whose headers go in regardless."),
        "host_libraries": attr.string_list(),
        "parts": attr.label_list(providers = [ComponentInfo]),
        "runtime": attr.string(mandatory = True),
        "runtime_version": attr.string(mandatory = True),
        "tools": attr.bool(default = True),
    },
    toolchains = [TOOLCHAIN],
)
