"""What macros share."""

visibility(["//rules/private/files", "//rules/private/kernels", "//rules/private/sandbox", "//runtimes/common", "//runtimes/rocm/private"])

_INHERITED = ["compatible_with", "exec_compatible_with", "features", "restricted_to", "target_compatible_with", "testonly"]

def helper_attrs(kwargs):
    """The common attributes for a macro's helper targets, given those of its public target."""
    tags = kwargs.get("tags") or []
    return {name: kwargs[name] for name in _INHERITED if name in kwargs} | {
        "tags": tags + ([] if "manual" in tags else ["manual"]),
        "visibility": ["//visibility:private"],
    }
