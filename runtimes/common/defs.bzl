"""Builds the shim that seals one vendor's libraries."""

load(":native.bzl", "OWN_FILES")
load(":own_files.bzl", "own_file")

def shim_library(name, runtime, visibility = None, **kwargs):
    """Builds a runtime's shim from the code that all runtimes share.

    Args:
      name: The target whose one output is the shared object `runtime["shim"]`. `<name>_lib` is the
        same code as a cc_library, with the link flags that a shim needs.
      runtime: The `RUNTIME` of a components.bzl.
      visibility: Of `<name>` and `<name>_lib`.
      **kwargs: Common attributes, such as `tags` and `testonly`.
    """
    own_file(name = name, unit = "shim", runtime = runtime, visibility = visibility, **kwargs)

def own_files(runtime, shim):
    """What is compiled for every sandbox. Private to this module.

    Args:
      runtime: The `RUNTIME` of a components.bzl.
      shim: The target of the runtime's shim.

    Returns:
      Each target, with the path of its file in the sandbox.
    """
    return {
        shim if name == "shim" else Label(":shipped_" + name): file["path"].format(**runtime)
        for name, file in OWN_FILES.items()
    }
