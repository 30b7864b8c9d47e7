"""Keeps a build's instrumentation out of the libraries that are compiled for a sandbox.

Under a framework's `--config=asan` or `bazel coverage` they would need the sanitizer's runtime, or
write profiles, on every machine that the sandbox is copied to. Other flags stay, since a toolchain
may depend on them.
"""

visibility(["//runtimes/common", "//runtimes/cuda/private"])

_SANITIZERS = ["asan", "hwasan", "lsan", "msan", "tsan", "ubsan"]
_INSTRUMENTING = tuple(
    ["--coverage", "-fcoverage", "-fprofile", "-fsanitize", "-ftest-coverage", "-shared-libsan", "-static-libsan"] +
    [start + name for start in ["-l", "-shared-lib", "-static-lib"] for name in _SANITIZERS],
)
_OPTION = "//command_line_option:"
_FLAG_LISTS = [_OPTION + name for name in ["conlyopt", "copt", "linkopt"]]
_OPTIONS = _FLAG_LISTS + [_OPTION + name for name in ["collect_code_coverage", "features"]]

def _plain_impl(settings, _attr):
    return {name: [flag for flag in settings[name] if not flag.startswith(_INSTRUMENTING)] for name in _FLAG_LISTS} | {
        _OPTION + "collect_code_coverage": False,
        _OPTION + "features": [name for name in settings[_OPTION + "features"] if name not in _SANITIZERS],
    }

_plain = transition(implementation = _plain_impl, inputs = _OPTIONS, outputs = _OPTIONS)

def _shipped_library_impl(ctx):
    return [DefaultInfo(files = depset(ctx.files.src), runfiles = ctx.runfiles(ctx.files.src))]

shipped_library = rule(
    implementation = _shipped_library_impl,
    doc = "The file of `src`, built with no sanitizer or coverage. With neither in the build, it is the same file.",
    attrs = {"src": attr.label(cfg = _plain, mandatory = True)},
)
