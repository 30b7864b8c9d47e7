"""The repository rule behind the `rocm` extension."""

load("//rules/private/repo:repo_text.bzl", "from_tag", "write_file")
load("//rules/private/repo:repo_tool.bzl", "call_macro", "host_tools", "local_path", "run_unpacking")
load(":debian.bzl", "MIRROR_ATTRS", "fetch_locked")

visibility("private")

SELECTION_ATTRS = {
    "data": attr.string_list(
        doc = "More files or folders to take, as patterns below the prefix, such as `share/aiter`. Code objects among them are pruned.",
    ),
    "exclude": attr.string_list(
        doc = "Files or folders to leave out, as patterns below the prefix, such as `lib/cmake/migraphx`.",
    ),
    "lock": attr.label(
        doc = "A lock of Debian packages, as `scripts/rocm_lock.py` writes. They come after `paths`.",
        allow_single_file = True,
    ),
    "paths": attr.string_list(
        doc = "ROCm trees, Debian packages, wheels, tar files, folders of packages or single libraries: absolute, or relative to the root module. Where two have a file, the first wins.",
    ),
}

def _repository_impl(rctx):
    tools = host_tools(rctx)
    paths = [local_path(rctx, text, "the `paths` of rocm.source") for text in from_tag(rctx, rctx.attr.paths)]
    if rctx.attr.lock:
        paths += fetch_locked(rctx, tools, rctx.attr.lock)

    found = run_unpacking(rctx, tools, "rocm_unpack", {
        "data": from_tag(rctx, rctx.attr.data),
        "exclude": from_tag(rctx, rctx.attr.exclude),
        "lock": str(rctx.path(rctx.attr.lock)) if rctx.attr.lock else "",
        "paths": [str(path) for path in paths],
    })
    write_file(rctx, "BUILD.bazel", call_macro(Label(":targets.bzl"), "rocm_targets", found = found))

rocm_repository = repository_rule(
    implementation = _repository_impl,
    doc = "A ROCm, laid out as in a sandbox.",
    attrs = SELECTION_ATTRS | MIRROR_ATTRS,
)
