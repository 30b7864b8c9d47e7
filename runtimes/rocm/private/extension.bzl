"""The `rocm` module extension."""

load(":build_tools.bzl", "BUILD_TOOL_TAGS", "declare_build_tools")
load(":repository.bzl", "SELECTION_ATTRS", "rocm_repository")

visibility("//runtimes/rocm")

_DEFAULT = "rocm_debian"

def _fetching(mctx):
    """Every module's mirrors, the root's first. The nearest to the root decides about apt."""
    tags = [tag for module in mctx.modules for tag in module.tags.debian]
    mirrors = {mirror.rstrip("/"): None for tag in tags for mirror in tag.mirrors}
    return {"mirrors": mirrors.keys(), "use_apt": tags[0].use_apt if tags else True}

def _sources(mctx):
    """Repository name to its tag. The module nearest the root wins."""
    sources = {}
    for module in reversed(mctx.modules):
        names = [tag.name for tag in module.tags.source]
        for tag in module.tags.source:
            if len([name for name in names if name == tag.name]) > 1:
                fail("\nThe module %r calls rocm.source twice for %s. Keep one call." % (module.name, tag.name))
            if not tag.paths and not tag.lock:
                fail("\nrocm.source(name = %r) names nothing. Give it `paths`, `lock` or both." % tag.name)
            sources[tag.name] = {key: getattr(tag, key) for key in SELECTION_ATTRS}
    return sources

def _rocm_impl(mctx):
    sources = {_DEFAULT: {"lock": Label("//runtimes/rocm:debian.lock.json")}} | _sources(mctx)
    for name, attributes in sources.items():
        rocm_repository(name = name, **(attributes | _fetching(mctx)))
    declare_build_tools(mctx, _fetching(mctx))
    return mctx.extension_metadata(reproducible = True)

rocm = module_extension(
    implementation = _rocm_impl,
    doc = """Makes `@rocm_debian`, which has Debian 13's HIP and rocBLAS, and a repository for each `source`.

It also makes `@hip_compiler`, `@composable_kernel` and `@tensile`, for building from source. Nothing is
downloaded or read until a target needs it. Each ROCm repository has `:so_files` and `:headers`.
""",
    tag_classes = BUILD_TOOL_TAGS | {
        "debian": tag_class(
            doc = "Says where locked Debian packages come from.",
            attrs = {
                "mirrors": attr.string_list(
                    doc = "URLs of folders that hold Debian's `pool/`, such as a mirror or one date of a snapshot archive. Bazel's downloader tries them in order, before apt's.",
                ),
                "use_apt": attr.bool(
                    doc = "Whether apt then tries the mirrors of Debian that it is set up with.",
                    default = True,
                ),
            },
        ),
        "source": tag_class(
            doc = "Makes a repository of your own ROCm, for the `source` of `rocm_sandbox`.",
            attrs = SELECTION_ATTRS | {
                "name": attr.string(doc = "The repository's name, for `use_repo`.", mandatory = True),
            },
        ),
    },
)
