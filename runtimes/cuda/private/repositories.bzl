"""The repository rules behind the `cuda` extension."""

load("//rules/private:repo_text.bzl", "from_tag", "write_file")
load("//rules/private:repo_tool.bzl", "SOURCE_ATTRS", "clean_up", "fetch_packages", "host_tools", "local_path", "run_repo_tool")

def call_targets(macro, **arguments):
    """A BUILD file that calls one macro of targets.bzl. `repr` keeps users' text as text."""
    lines = ["    %s = %r,\n" % item for item in arguments.items()]
    return "load(%r, %r)\n\n%s(\n%s)\n" % (str(Label(":targets.bzl")), macro, macro, "".join(lines))

def _unpacked_impl(rctx):
    tools = host_tools(rctx, watch = ["assembly/unpack.py"] + (["vendors/cuda/zlib.py", "../../runtimes/cuda/zlib.bzl"] if rctx.attr.component == "zlib1g" else []))
    packages = json.decode(from_tag(rctx, rctx.attr.packages))
    version = from_tag(rctx, rctx.attr.version)
    setting = "the `path` of cuda.component(name = %r)" % rctx.attr.component
    local = [local_path(rctx, path, setting) for path in from_tag(rctx, rctx.attr.paths)]
    folders = tuple([str(path) + "/" for path in local if path.is_dir])
    sources = [str(path) for path in local] + fetch_packages(rctx, tools, packages)

    rctx.report_progress("Unpacking " + rctx.attr.component)
    found = json.decode(run_repo_tool(rctx, tools, "cuda_component", {
        "component": rctx.attr.component,
        "hashes": rctx.attr.hashes,
        "major": rctx.attr.major,
        "packages": [{key: each[key] for key in each if key != "urls"} for each in packages],
        "sources": sources,
        "version": version,
    }))
    clean_up(rctx)
    for origin in [origin for origin in found["origins"].values() if origin.startswith(folders)]:
        rctx.watch(origin)
        rctx.path(origin).dirname.readdir(watch = "yes")
    write_file(rctx, "BUILD.bazel", call_targets("unpacked_targets", name = rctx.attr.component, version = version, roles = found["roles"]))

unpacked = repository_rule(
    implementation = _unpacked_impl,
    doc = "One component's files for one architecture, from `packages` and `paths`.",
    attrs = SOURCE_ATTRS | {
        "component": attr.string(mandatory = True),
        "data": attr.string(doc = "The component's data, so that a change to it unpacks again."),
        "hashes": attr.string_list(doc = "Those that the lock has of the packages' files."),
        "major": attr.string(mandatory = True),
        "packages": attr.string(default = "[]"),
        "paths": attr.string_list(),
        "version": attr.string(mandatory = True),
    },
)

def _text_impl(rctx):
    for name, text in rctx.attr.files.items():
        rctx.file(name, text, executable = False)

text_repository = repository_rule(implementation = _text_impl, attrs = {"files": attr.string_dict()})
