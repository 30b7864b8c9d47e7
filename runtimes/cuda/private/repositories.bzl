"""The repository rules behind the `cuda` extension."""

load("//rules/private/repo:repo_text.bzl", "from_tag", "write_file")
load("//rules/private/repo:repo_tool.bzl", "SOURCE_ATTRS", "call_macro", "fetch_packages", "host_tools", "local_path", "run_unpacking")

visibility("private")

TARGETS_BZL = Label(":targets.bzl")

def _unpacked_impl(rctx):
    tools, name = host_tools(rctx), rctx.attr.component
    packages = json.decode(from_tag(rctx, rctx.attr.packages))
    setting = "the `path` of cuda.component(name = %r)" % name
    local = [str(local_path(rctx, path, setting)) for path in from_tag(rctx, rctx.attr.paths)]
    (found,) = run_unpacking(rctx, tools, "cuda_component", {
        "component": name,
        "declared": json.decode(from_tag(rctx, rctx.attr.declared)),
        "hashes": rctx.attr.hashes,
        "major": rctx.attr.major,
        "packages": [{key: each[key] for key in each if key != "urls"} for each in packages],
        "sources": local + fetch_packages(rctx, tools, packages),
        "version": from_tag(rctx, rctx.attr.version),
    })
    write_file(rctx, "BUILD.bazel", call_macro(TARGETS_BZL, "unpacked_targets", name = name, found = found))

unpacked = repository_rule(
    implementation = _unpacked_impl,
    doc = "One component's files for one architecture, from `packages` and `paths`.",
    attrs = SOURCE_ATTRS | {
        "component": attr.string(mandatory = True),
        "declared": attr.string(doc = "The user's own components, as JSON, if this is one of them."),
        "hashes": attr.string_list(doc = "Those that the lock has of the packages' files."),
        "major": attr.string(mandatory = True),
        "packages": attr.string(default = "[]"),
        "paths": attr.string_list(),
        "version": attr.string(mandatory = True),
    },
)

def _text_impl(rctx):
    for name, text in rctx.attr.files.items():
        write_file(rctx, name, from_tag(rctx, text))

text_repository = repository_rule(implementation = _text_impl, attrs = {"files": attr.string_dict()})
