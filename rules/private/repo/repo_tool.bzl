"""Runs the Python tools from a repository rule, and fetches through Bazel's repository cache."""

load(":repo_text.bzl", "file_url", "write_file")

visibility(["//rules/private/python", "//runtimes/cuda/private", "//runtimes/rocm/private"])

_SCRATCH = ".scratch"

SOURCE_ATTRS = {
    "index_url": attr.string(
        doc = "The https or file URL of a simple package index, to fetch from with Bazel's downloader, instead of through pip.",
    ),
    "urls": attr.string_list(
        doc = "URLs to fetch from with Bazel's downloader, instead of through pip. `{file}` stands for the locked file name.",
    ),
}

def host_tools(rctx, site = None):
    """Finds the tools. Call it before any slow work, since Bazel may restart the rule here.

    Args:
      rctx: The repository context.
      site: The folder of the tools' packages, as a path. Only their own repository gives it.

    Returns:
      The value that `run_repo_tool` and `fetch_packages` take.
    """
    python_repo = rctx.path(Label("@gpu_sandbox_python//:BUILD.bazel")).dirname
    site = site or rctx.path(Label("@gpu_sandbox_packages//:BUILD.bazel")).dirname.get_child("site")
    launcher = rctx.path(Label("//tools:launch.py"))
    return struct(
        command = [python_repo.get_child("bin/python3"), "-I", "-S", "-B", "-Xutf8", launcher, site],
        python_repo = python_repo,
    )

def run_repo_tool(rctx, tools, action, request):
    """Hands `request` to gpu_sandbox.actions.<action>, or fails with its message.

    A repository is fetched again when any of the code or data that the action used changes.

    Args:
      rctx: The repository context.
      tools: From `host_tools`.
      action: The module's name.
      request: What `json.encode` can write.

    Returns:
      What the action printed.
    """
    write_file(rctx, _SCRATCH + "/request.json", json.encode(request))
    result = rctx.execute(tools.command + [action, _SCRATCH + "/request.json", _SCRATCH + "/code.txt"], timeout = 6 * 3600)
    is_repository = hasattr(rctx, "delete")  # A module extension's context has no such method.
    if result.return_code:
        if is_repository:
            clean_up(rctx)
        fail("\n" + (result.stderr or "%s ended with code %d." % (action, result.return_code)))
    for path in rctx.read(_SCRATCH + "/code.txt").split("\n") if is_repository else []:
        rctx.watch(path)
    return result.stdout

def run_unpacking(rctx, tools, action, request):
    """Runs an action that fills the repository, and watches the user's files that it read.

    Args:
      rctx: The repository context.
      tools: From `host_tools`.
      action: A module that answers through `actions/repository.py`.
      request: What `json.encode` can write.

    Returns:
      What that says of each component.
    """
    rctx.report_progress("Unpacking")
    found = json.decode(run_repo_tool(rctx, tools, action, request))
    clean_up(rctx)
    for file in found["files"]:
        rctx.watch(file)
    for folder in found["folders"]:
        rctx.path(folder).readdir(watch = "yes")
    return found["components"]

def call_macro(bzl, macro, **arguments):
    """A BUILD file that calls one macro. As JSON in a string, a user's text stays text."""
    lines = ["    %s = json.decode(%r),\n" % (key, json.encode(value)) for key, value in arguments.items()]
    return "load(%r, %r)\n\n%s(\n%s)\n" % (str(bzl), macro, macro, "".join(lines))

def scratch_path(rctx, name):
    """A place for a file that `clean_up` removes."""
    return rctx.path(_SCRATCH + "/" + name)

def clean_up(rctx):
    """Removes downloads and requests: Bazel's repository cache keeps what is worth keeping."""
    rctx.delete(_SCRATCH)

def local_path(rctx, text, setting):
    """Finds and watches a user's file or folder, or fails.

    Args:
      rctx: The repository context.
      text: Its path: absolute, or from the root module's folder.
      setting: Where the user wrote it, for the message.

    Returns:
      The path.
    """
    path = rctx.path(text) if text.startswith("/") else rctx.workspace_root.get_child(text)
    rctx.watch(path)
    if not path.exists:
        fail("\n%s: does not exist. Correct %s." % (path, setting))
    return path

def _from_index(rctx, tools, package, path):
    url = "%s/%s/" % (rctx.attr.index_url.rstrip("/"), package["name"])
    page = scratch_path(rctx, "index.html")
    if url.startswith("http:"):
        fail("\n%s: Bazel reads no index over plain http. Use https, name the files in `urls`, or leave it to pip with PIP_INDEX_URL." % rctx.attr.index_url)
    rctx.download(url + ("index.html" if url.startswith("file:") else ""), page)
    request = {"file": package["file"], "url": url}
    link = run_repo_tool(rctx, tools, "find_link", request | {"page": str(page)})
    if not rctx.download(link, path, sha256 = package["sha256"], allow_fail = url.startswith("https:")).success:
        # The page may have been redirected, and Bazel does not say where to.
        rctx.download(run_repo_tool(rctx, tools, "find_link", request), path, sha256 = package["sha256"])

def _from_find_links(rctx, package, path):
    """A shortcut that hashes a local file once. If it fails, pip's way says what is wrong."""
    for folder in rctx.os.environ.get("PIP_FIND_LINKS", "").split(" "):
        source = rctx.path(folder + "/" + package["file"])
        if folder.startswith("/") and source.exists:
            return rctx.download(file_url(source), path, sha256 = package["sha256"], allow_fail = True).success
    return False

def fetch_packages(rctx, tools, packages):
    """Gets locked wheels or source archives, checked, from the repository cache or into it.

    Args:
      rctx: The context of a rule that has SOURCE_ATTRS.
      tools: From `host_tools`.
      packages: Dicts with name, version, file and sha256, and urls if it is not of an index.

    Returns:
      The files' paths as strings, good until `clean_up`.
    """
    paths = [scratch_path(rctx, package["file"]) for package in packages]
    missing = []
    for package, path in zip(packages, paths):
        rctx.report_progress("Fetching " + package["file"])
        if rctx.download([], path, sha256 = package["sha256"], allow_fail = True).success:
            continue
        if "urls" in package:
            rctx.download(package["urls"], path, sha256 = package["sha256"])
        elif rctx.attr.urls:
            rctx.download([url.replace("{file}", package["file"]) for url in rctx.attr.urls], path, sha256 = package["sha256"])
        elif rctx.attr.index_url:
            _from_index(rctx, tools, package, path)
        elif not _from_find_links(rctx, package, path):
            missing.append((package, path))
    if missing:
        found = json.decode(run_repo_tool(rctx, tools, "fetch", {
            "into": str(scratch_path(rctx, "pip")),
            "packages": [package for package, _ in missing],
            "python": str(tools.python_repo.get_child("user_python.txt")),
        }))
        for (package, path), source in zip(missing, found):
            if rctx.path(source).is_dir:  # uv has checked and unpacked it.
                paths[paths.index(path)] = source
            else:
                rctx.download(file_url(source), path, sha256 = package["sha256"])
    return [str(path) for path in paths]
