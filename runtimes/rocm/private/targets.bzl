"""The targets of a ROCm repository. Its generated BUILD file calls this."""

load("@rules_cc//cc:cc_library.bzl", "cc_library")
load("//rules:patchelf.bzl", "patchelf")
load("//rules/private:component.bzl", "component")
load("//runtimes/rocm:components.bzl", "COMPONENTS")

_PUBLIC = ["//visibility:public"]

def _component(name, found):
    """Declares the component `name`, and returns its libraries."""
    edits = found["edits"]
    for path, attributes in edits.items():
        patchelf(name = "patched/" + path, src = path, **attributes)
    files = {
        role: [path for path, each in found["roles"].items() if each == role and path not in edits]
        for role in ["runtime", "header", "license"]
    }
    component(
        name = name,
        component = name,
        index = name + ".index.json" if found["roles"] else None,
        placed = {"patched/" + path: path for path in edits},
        spdx = COMPONENTS[name]["license"],
        version = found["version"],
        visibility = _PUBLIC,
        **files
    )
    return ["patched/" + path if path in edits else path for path in found["roles"] if is_library(path)]

def is_library(path):
    """Whether `path` is that of a sandbox's shared library."""
    return path.rpartition("/")[0] == "lib" and ".so." in path + "."

def rocm_targets(found, name = "so_files"):
    """Declares a target for every component, empty for those that the source lacks.

    Args:
      found: Component to its version, its files' roles and the edits that its libraries need.
      name: The filegroup of all libraries.
    """
    absent = {"edits": {}, "roles": {}, "version": "unknown"}
    libraries = [path for each in COMPONENTS for path in _component(each, found.get(each, absent))]
    native.filegroup(name = name, srcs = libraries, visibility = _PUBLIC)
    cc_library(
        name = "headers",
        hdrs = [path for path in found.get("development", absent)["roles"] if path.startswith("include/")],
        defines = ["__HIP_PLATFORM_AMD__"],
        includes = ["include"],
        visibility = _PUBLIC,
    )
