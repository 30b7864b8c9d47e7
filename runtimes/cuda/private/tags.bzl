"""The tags of the `cuda` extension, and what they add up to across modules."""

load("//rules/private/repo:repo_tool.bzl", "SOURCE_ATTRS")

visibility("private")

ARCHITECTURES = ["x86_64", "aarch64"]

_TOOLKIT = attr.string(doc = "The `name` of the `cuda.toolkit` that this is for. By default, the one with no name.")

# Any of these makes the call declare a component. They are fields of `spec.components.Component`.
_DECLARING_ATTRS = {
    "data": attr.string_list(doc = "For a new component: its data files, as paths in the sandbox or patterns of them."),
    "families": attr.string_list(doc = "For a new component: its libraries, such as `libfoo` or `libfoo_*`. They never come from the host."),
    "features": attr.string(doc = "For a new component: what it is needed for, as messages should say it."),
    "headers": attr.string(doc = "For a new component: the folder that holds its headers. By default, `include`."),
    "host_loads": attr.string_dict(doc = "For a new component: each library that it may open from the host, as a pattern, with the reason."),
    "libraries": attr.string_list(doc = "For a new component: the files to take, such as `libfoo.so*`. By default, those of its families."),
    "license": attr.string(doc = "For a new component: its licence, as an SPDX expression."),
    "loads": attr.string_list_dict(doc = "For a new component: each of its libraries, to those that it opens with `dlopen` and cannot do without."),
    "optional_loads": attr.string_list_dict(doc = "For a new component: like `loads`, for those that it can do without."),
    "requires": attr.string_list(doc = "For a new component: the components that come with it."),
    "tools": attr.string_list(doc = "For a new component: its programs, as paths in the sandbox such as `bin/foo`."),
}

TAG_CLASSES = {
    "component": tag_class(
        doc = "Takes a component from a folder or archive instead of the lock, or declares a new one. Several calls for one component add up.",
        attrs = _DECLARING_ATTRS | {
            "architecture": attr.string(
                doc = "`x86_64` or `aarch64`. By default it serves both.",
                values = [""] + ARCHITECTURES,
            ),
            "name": attr.string(doc = "The component, such as `cudnn`.", mandatory = True),
            "path": attr.string(doc = "A folder or archive: absolute, or relative to the root module."),
            "sha256": attr.string(doc = "The SHA-256 of the archive at `urls`."),
            "toolkit": _TOOLKIT,
            "urls": attr.string_list(doc = "Mirrors of a wheel, zip or tar file (plain, gzip, xz, bzip2 or zstd)."),
            "version": attr.string(doc = "The version that the manifest records.", default = "unknown"),
        },
    ),
    "exception": tag_class(
        doc = "Lets some files of a component that this module declares break some of verify's rules.",
        attrs = {
            "component": attr.string(doc = "The component.", mandatory = True),
            "files": attr.string_list(doc = "Patterns of paths in the sandbox, such as `lib/libfoo.so*`.", mandatory = True),
            "reason": attr.string(doc = "Why that is harmless. Verify prints it.", mandatory = True),
            "rules": attr.string_list(doc = "The rules, such as `absolute-rpath`.", mandatory = True),
            "toolkit": _TOOLKIT,
        },
    ),
    "toolkit": tag_class(
        doc = "Chooses a lock. For each `name`, the root module's call wins, else that of the nearest module.",
        attrs = SOURCE_ATTRS | {
            "lock": attr.label(doc = "A lock written by `gpu-sandbox lock`.", allow_single_file = True),
            "name": attr.string(doc = "Names one more toolkit, for the `toolkit` of `cuda_sandbox`. Its repositories are `@<name>_cudnn` and so on."),
            "version": attr.string(doc = "A shipped lock: `13.0` (the default), `12.9` or `13.5`."),
        },
    ),
}

def toolkit_tags(mctx):
    """Each toolkit's name, to its tag. The module nearest the root wins.

    Args:
      mctx: The extension's context.

    Returns:
      A dict that always has the default toolkit, whose name is empty.
    """
    toolkits = {"": struct(version = "", lock = None, index_url = "", urls = [])}
    for module in reversed(mctx.modules):
        own = {tag.name: tag for tag in module.tags.toolkit}
        if len(own) < len(module.tags.toolkit):
            fail("\nThe module %r calls cuda.toolkit more than once with one name. Give each further toolkit its own `name`." % module.name)
        toolkits |= own
    for module in mctx.modules:
        for tag in module.tags.component + module.tags.exception:
            if tag.toolkit not in toolkits:
                fail("\nUnknown toolkit %r in the module %r. Add cuda.toolkit(name = %r, ...)." % (tag.toolkit, module.name, tag.toolkit))
    return toolkits

def declared_components(mctx, toolkit):
    """The components that modules declare for a toolkit. The module nearest the root wins.

    Args:
      mctx: The extension's context.
      toolkit: The toolkit's name.

    Returns:
      Each one's name, to its fields.
    """
    declared = {}
    for module in reversed(mctx.modules):
        own = {}
        for tag in [tag for tag in module.tags.component if tag.toolkit == toolkit]:
            fields = {key: getattr(tag, key) for key in _DECLARING_ATTRS if getattr(tag, key)}
            if fields:
                own[tag.name] = own.get(tag.name, {}) | fields
        for tag in [tag for tag in module.tags.exception if tag.toolkit == toolkit]:
            if tag.component not in own:
                fail("\ncuda.exception names %r, which the module %r does not declare. Declare it with cuda.component(families = ...)." % (tag.component, module.name))
            own[tag.component].setdefault("exceptions", []).append({"files": tag.files, "reason": tag.reason, "rules": tag.rules})
        declared |= own
    return declared

def _archive(tag):
    file = tag.urls[0].partition("?")[0].rstrip("/").rpartition("/")[2]
    return {"file": file, "name": tag.name, "sha256": tag.sha256.lower(), "urls": tag.urls, "version": tag.version}

def supplied_sources(mctx, toolkit):
    """The folders and archives that modules name for a toolkit. The module nearest the root wins.

    Args:
      mctx: The extension's context.
      toolkit: The toolkit's name.

    Returns:
      Each (component, architecture), to attributes of `unpacked`.
    """
    sources = {}
    for module in reversed(mctx.modules):
        grouped = {}
        for tag in [tag for tag in module.tags.component if tag.toolkit == toolkit]:
            if bool(tag.path) == bool(tag.urls) or (tag.urls and not tag.sha256):
                fail("\ncuda.component(name = %r) needs either `path`, or `urls` and `sha256`." % tag.name)
            for architecture in [tag.architecture] if tag.architecture else ARCHITECTURES:
                grouped.setdefault((tag.name, architecture), []).append(tag)
        for key, tags in grouped.items():
            sources[key] = {
                "packages": json.encode([_archive(tag) for tag in tags if tag.urls]),
                "paths": [tag.path for tag in tags if tag.path],
                "version": tags[0].version,
            }
    return sources
