"""The cuda_binary, cuda_test and requires_cuda macros."""

load("@rules_cc//cc:cc_binary.bzl", "cc_binary")
load("@rules_cc//cc:cc_test.bzl", "cc_test")
load("//rules/private:macros.bzl", "helper_attrs")
load(":cuda_library.bzl", "LIBRARY_ATTRS", "cuda_library", "cuda_program_library")

visibility("//rules")

_FOR_BOTH = ["additional_linker_inputs", "data", "toolchains"]

def _program(cc_rule, name, kwargs):
    host_linkopts = kwargs.pop("host_linkopts", [])
    for_library = {key: value for key, value in kwargs.items() if key in LIBRARY_ATTRS or key in _FOR_BOTH}
    for_program = {key: value for key, value in kwargs.items() if key not in LIBRARY_ATTRS or key in _FOR_BOTH}

    # A shared library has linked its own device code.
    library = cuda_library if kwargs.get("dynamic_deps") else cuda_program_library
    library(name = name + ".cuda", **({"alwayslink": True} | for_library | helper_attrs(kwargs)))
    cc_rule(name = name, deps = [name + ".cuda"], linkopts = host_linkopts, **for_program)

def cuda_binary(name, **kwargs):
    """A `cc_binary` whose sources are CUDA. It links all relocatable device code in `deps` together.

    Args:
      name: The program.
      **kwargs: The attributes of `cuda_library`, and the others of `cc_binary`.
    """
    _program(cc_binary, name, kwargs)

def cuda_test(name, **kwargs):
    """A `cc_test` whose sources are CUDA, as `cuda_binary` is a `cc_binary`.

    Args:
      name: The test.
      **kwargs: The attributes of `cuda_library`, and the others of `cc_test`.
    """
    _program(cc_test, name, {"testonly": True} | kwargs)

def requires_cuda():
    """For `target_compatible_with`: the target is skipped under `--//runtimes/cuda:enable=false`."""
    return select({
        Label("//runtimes/cuda:is_enabled"): [],
        "//conditions:default": [Label("@platforms//:incompatible")],
    })
