"""Fetches the packages of a Debian lock, in a repository rule."""

load("//rules/private/repo:repo_text.bzl", "file_url")
load("//rules/private/repo:repo_tool.bzl", "run_repo_tool", "scratch_path")

visibility("private")

MIRROR_ATTRS = {
    "mirrors": attr.string_list(),
    "use_apt": attr.bool(),
}

def _fetch(rctx, tools, package):
    path = scratch_path(rctx, package["path"])
    rctx.report_progress("Fetching " + path.basename)
    urls = ["%s/%s" % (mirror, package["path"].replace("+", "%2B")) for mirror in rctx.attr.mirrors]

    # With no URL this only asks the repository cache. One at a time, a wrong file is no dead end.
    for attempt in [[]] + [[url] for url in urls]:
        if rctx.download(attempt, path, sha256 = package["sha256"], allow_fail = True).success:
            return path
    found = run_repo_tool(rctx, tools, "rocm_fetch", {
        "into": str(scratch_path(rctx, "apt")),
        "mirrors": rctx.attr.mirrors,
        "package": package,
        "use_apt": rctx.attr.use_apt,
    })
    rctx.download(file_url(found), path, sha256 = package["sha256"])
    return path

def fetch_locked(rctx, tools, lock):
    """The paths of the packages in the file `lock`, for a rule that has MIRROR_ATTRS."""
    rctx.watch(lock)
    packages = json.decode(run_repo_tool(rctx, tools, "rocm_lock", {"path": str(rctx.path(lock))}))
    return [_fetch(rctx, tools, package) for package in packages]
