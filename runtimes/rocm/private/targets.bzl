"""The targets of a ROCm repository. Its generated BUILD file calls this."""

load("@rules_cc//cc:cc_library.bzl", "cc_library")
load("//rules/private/sandbox:component.bzl", "unpacked_component")

visibility("public")  # The BUILD files of generated repositories load it.

_PUBLIC = ["//visibility:public"]

def rocm_targets(found, name = "so_files"):
    """Declares a target for every component, empty for those that the source lacks.

    Args:
      found: What `actions/repository.py` says of each component.
      name: The filegroup of all libraries.
    """
    headers = [path for each in found for path in unpacked_component(each["name"], each)["header"]]
    native.filegroup(
        name = name,
        srcs = ["patched/" + path if path in each["edits"] else path for each in found for path in each["libraries"]],
        visibility = _PUBLIC,
    )
    cc_library(
        name = "headers",
        hdrs = [path for path in headers if path.startswith("include/")],
        defines = ["__HIP_PLATFORM_AMD__"],
        includes = ["include"],
        visibility = _PUBLIC,
    )
