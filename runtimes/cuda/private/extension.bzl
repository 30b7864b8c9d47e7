"""The `cuda` module extension."""

load("//rules/private:repo_tool.bzl", "SOURCE_ATTRS", "host_tools", "run_repo_tool")
load("//runtimes/cuda:components.bzl", "COMPONENTS", "VERSIONS")
load(":choice.bzl", "check_name", "component_data")
load(":repositories.bzl", "call_targets", "text_repository", "unpacked")

_ARCHITECTURES = ["x86_64", "aarch64"]

def _toolkit(mctx):
    """The root module's tag, else that of the nearest module that has one."""
    for module in mctx.modules:
        if len(module.tags.toolkit) > 1:
            fail("\nThe module %r calls cuda.toolkit more than once. Keep one call." % module.name)
        for tag in module.tags.toolkit:
            return tag
    return struct(version = "", lock = None, index_url = "", urls = [])

def _read_lock(mctx, toolkit):
    if toolkit.lock:
        if toolkit.version:
            fail("\ncuda.toolkit has both `version` and `lock`. Keep one.")
        mctx.watch(toolkit.lock)
        return json.decode(run_repo_tool(mctx, host_tools(mctx), "read_lock", {"path": str(mctx.path(toolkit.lock))}))
    version = toolkit.version or VERSIONS[0]
    if version not in VERSIONS:
        fail("\nCUDA %s has no shipped lock. Choose from %s, or write one with `gpu-sandbox lock` and name it in `lock`." % (version, ", ".join(VERSIONS)))
    return json.decode(mctx.read(Label("//runtimes/cuda:locks/%s.json" % version)))

def _archive(tag):
    file = tag.urls[0].partition("?")[0].rstrip("/").rpartition("/")[2]
    return {"file": file, "name": tag.name, "sha256": tag.sha256.lower(), "urls": tag.urls, "version": tag.version}

def _other_sources(mctx):
    """(component, architecture) to the attributes of `unpacked`. The module nearest the root wins."""
    sources = {}
    for module in reversed(mctx.modules):
        grouped = {}
        for tag in module.tags.component:
            check_name(tag.name)
            if bool(tag.path) == bool(tag.urls) or (tag.urls and not tag.sha256):
                fail("\ncuda.component(name = %r) needs either `path`, or `urls` and `sha256`." % tag.name)
            for architecture in [tag.architecture] if tag.architecture else _ARCHITECTURES:
                grouped.setdefault((tag.name, architecture), []).append(tag)
        for key, tags in grouped.items():
            sources[key] = {
                "packages": json.encode([_archive(tag) for tag in tags if tag.urls]),
                "paths": [tag.path for tag in tags if tag.path],
                "version": tags[0].version,
            }
    return sources

def _locked_source(packages, toolkit):
    return {
        "hashes": [file["sha256"] for each in packages for file in each["files"].values()],
        "index_url": toolkit.index_url,
        "packages": json.encode([{key: each[key] for key in ["file", "name", "sha256", "version"]} for each in packages]),
        "urls": toolkit.urls,
        "version": packages[0]["version"],
    }

def _cuda_impl(mctx):
    toolkit = _toolkit(mctx)
    lock = _read_lock(mctx, toolkit)
    sources = {
        (name, architecture): _locked_source(packages, toolkit)
        for architecture, components in lock["architectures"].items()
        for name, packages in components.items()
    } | _other_sources(mctx)

    for name in COMPONENTS:
        repositories = {each: "%s_%s" % (name, each) for each in _ARCHITECTURES if (name, each) in sources}
        for architecture, repository in repositories.items():
            data = component_data(name)
            unpacked(
                name = repository,
                component = name,
                data = json.encode([data.get(key) for key in ["libraries", "library_dir", "plugin", "tools", "data", "headers", "sources", "minimum_version"]]),
                major = lock["version"].partition(".")[0],
                **sources[name, architecture]
            )
        missing = "The lock of CUDA %s has no %s for this platform. Name a folder or archive that has it with cuda.component(name = %r, ...), or choose another lock." % (lock["version"], name, name)
        text_repository(name = name, files = {
            "BUILD.bazel": call_targets("hub_targets", name = name, repositories = repositories, missing = missing),
        })

    labels = "".join(['    %r: Label("@%s//:%s"),\n' % (name, name, name) for name in COMPONENTS])
    text_repository(name = "cuda_lock", files = {
        "BUILD.bazel": "",
        "lock.bzl": "CUDA_VERSION = %r\nAVAILABLE = %r\nREPOSITORIES = {\n%s}\n" % (lock["version"], sorted([name for name, _ in sources]), labels),
    })
    return mctx.extension_metadata(reproducible = True)

cuda = module_extension(
    implementation = _cuda_impl,
    doc = """Makes a repository for each CUDA component, such as `@cudnn`.

Nothing is downloaded until a target needs it, and then only for the target platform.
""",
    tag_classes = {
        "component": tag_class(
            doc = "Takes one component from a folder or archive instead of the lock. Several calls for one component add up.",
            attrs = {
                "architecture": attr.string(
                    doc = "`x86_64` or `aarch64`. By default it serves both.",
                    values = [""] + _ARCHITECTURES,
                ),
                "name": attr.string(doc = "The component, such as `cudnn`.", mandatory = True),
                "path": attr.string(doc = "A folder or archive: absolute, or relative to the root module."),
                "sha256": attr.string(doc = "The SHA-256 of the archive at `urls`."),
                "urls": attr.string_list(doc = "Mirrors of a wheel, zip or tar file (plain, gzip, xz, bzip2 or zstd)."),
                "version": attr.string(doc = "The version that the manifest records.", default = "unknown"),
            },
        ),
        "toolkit": tag_class(
            doc = "Chooses the lock. The root module's call wins, else that of the nearest module.",
            attrs = SOURCE_ATTRS | {
                "lock": attr.label(doc = "A lock written by `gpu-sandbox lock`.", allow_single_file = True),
                "version": attr.string(doc = "A shipped lock: `13.0` (the default), `12.9` or `13.5`."),
            },
        ),
    },
)
