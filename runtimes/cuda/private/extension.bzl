"""The `cuda` module extension."""

load("//rules/private/repo:repo_tool.bzl", "call_macro", "host_tools", "run_repo_tool")
load("//rules/private/sandbox:choice.bzl", "unknown_component")
load("//runtimes/cuda:components.bzl", "COMPONENTS", "VERSIONS")
load(":repositories.bzl", "TARGETS_BZL", "text_repository", "unpacked")
load(":tags.bzl", "ARCHITECTURES", "TAG_CLASSES", "declared_components", "supplied_sources", "toolkit_tags")

visibility("//runtimes/cuda")

_LOCK_BZL = """\
TOOLKITS = {{
    name: struct(**dict(toolkit, repositories = {{each: Label("@" + hub) for each, hub in toolkit["repositories"].items()}}))
    for name, toolkit in json.decode({toolkits}).items()
}}
CUDA_VERSION = TOOLKITS[""].offer["version"]
REPOSITORIES = TOOLKITS[""].repositories
"""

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

def _locked_source(packages, toolkit):
    return {
        "hashes": [file["sha256"] for each in packages for file in each["files"].values()],
        "index_url": toolkit.index_url,
        "packages": json.encode([{key: each[key] for key in each if key not in ["files", "size"]} for each in packages]),
        "urls": toolkit.urls,
        "version": packages[0]["version"],
    }

def _toolkit_repositories(mctx, toolkit_name, toolkit):
    """Declares the repositories of one toolkit, and returns what `cuda_sandbox` must know of it."""
    lock = _read_lock(mctx, toolkit)
    declared = lock.get("declared", {}) | declared_components(mctx, toolkit_name)
    table = COMPONENTS | declared
    sources = {
        (name, architecture): _locked_source(packages, toolkit)
        for architecture, components in lock["architectures"].items()
        for name, packages in components.items()
    } | supplied_sources(mctx, toolkit_name)
    for name, _ in sources:
        if name not in table:
            fail("\ncuda.component: %s To declare a new one, give its `families`. If it has only headers, give `headers = \"include\"`." % unknown_component(table, name))

    hubs = {name: toolkit_name + "_" + name if toolkit_name else name for name in table}
    for name, hub in hubs.items():
        repositories = {each: "%s_%s" % (hub, each) for each in ARCHITECTURES if (name, each) in sources}
        for architecture, repository in repositories.items():
            unpacked(
                name = repository,
                component = name,
                declared = json.encode(declared if name in declared else {}),
                major = lock["version"].partition(".")[0],
                **sources[name, architecture]
            )
        missing = "The lock of CUDA %s has no %s for this platform. Name a folder or archive that has it with cuda.component(name = %r, ...), or choose another lock." % (lock["version"], name, name)
        included = table[name].get("headers_require", [])
        if name == "cuda_cudart" and [each for each, _ in sources if each == "cuda_profiler_api"]:
            included = included + ["cuda_profiler_api"]
        text_repository(name = hub, files = {
            "BUILD.bazel": call_macro(TARGETS_BZL, "hub_targets", name = name, missing = missing, repositories = repositories, included = [hubs[each] for each in included]),
        })
    return {
        "declared": declared,
        "offer": {
            "available": sorted({name: None for name, _ in sources}),
            "components": lock.get("components", []),
            "headers": lock.get("headers", False),
            "seal": lock.get("seal", "process"),
            "version": lock["version"],
        },
        "only_for": {
            each: [name for name in lock.get("components", []) if [a for a in lock["architectures"] if (name, a) in sources] == [each]]
            for each in (lock["architectures"] if len(lock["architectures"]) > 1 else [])
        },
        "repositories": hubs,
    }

def _cuda_impl(mctx):
    toolkits = {name: _toolkit_repositories(mctx, name, tag) for name, tag in toolkit_tags(mctx).items()}
    text_repository(name = "cuda_lock", files = {
        "BUILD.bazel": 'exports_files(["lock.bzl"])\n',
        "lock.bzl": _LOCK_BZL.format(toolkits = repr(json.encode(toolkits))),
    })
    if "cuda" not in toolkits[""]["repositories"]:  # A declared component may have that name.
        text_repository(name = "cuda", files = {"BUILD.bazel": call_macro(Label(":rules_cuda_names.bzl"), "rules_cuda_names")})
    return mctx.extension_metadata(reproducible = True)

cuda = module_extension(
    implementation = _cuda_impl,
    doc = """Makes a repository for each CUDA component, such as `@cudnn`, and `@cuda` with rules_cuda's target names.

Nothing is downloaded until a target needs it, and then only for the target platform.
""",
    tag_classes = TAG_CLASSES,
)
