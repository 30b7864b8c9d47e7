"""The targets of @composable_kernel."""

load("@rules_cc//cc:cc_library.bzl", "cc_library")
load("//runtimes/rocm/private:ck_instances.bzl", "COPTS", "INCLUDE_FOLDERS", "INSTANCES")
load(":hip_library.bzl", "hip_library")

visibility("public")  # The BUILD file of @composable_kernel loads it.

_PUBLIC = ["//visibility:public"]

def _headers(*folders):
    patterns = ["%s/**/*.%s" % (folder, extension) for folder in folders for extension in ["h", "hpp", "inc"]]
    return native.glob(patterns, allow_empty = True)

# buildifier: disable=unnamed-macro
def composable_kernel_targets():
    """Declares them."""
    native.exports_files(["LICENSE"] + native.glob(["example/**/*.cpp", "profiler/src/*.cpp"], allow_empty = True))
    cc_library(name = "headers", includes = INCLUDE_FOLDERS, textual_hdrs = _headers(*INCLUDE_FOLDERS), visibility = _PUBLIC)
    native.filegroup(name = "instances", srcs = native.glob([INSTANCES + "*/**/*.cpp"]), visibility = _PUBLIC)
    native.filegroup(name = "instance_headers", srcs = _headers(INSTANCES.rstrip("/")), visibility = _PUBLIC)

    # The examples and the profiler need these.
    cc_library(name = "program_headers", includes = ["profiler/include"], textual_hdrs = _headers("example", "profiler"))
    hip_library(
        name = "utility",
        srcs = native.glob(["library/src/utility/*.cpp"]),
        copts = COPTS,
        visibility = _PUBLIC,
        deps = [":headers", ":program_headers"],
    )
