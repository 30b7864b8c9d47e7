"""@gpu_sandbox_python, the host's interpreter, and the locked packages that the tools import.

The packages have a repository of their own, since `bazel vendor` leaves out one that looks at the host.
"""

load("//rules/private/repo:repo_text.bzl", "write_file")
load("//rules/private/repo:repo_tool.bzl", "SOURCE_ATTRS", "clean_up", "fetch_packages", "host_tools", "run_repo_tool")

visibility("//rules")

_PROBE = """
import json, os, platform, sys, sysconfig
plain = sys.implementation.name == "cpython" and not sysconfig.get_config_var("Py_GIL_DISABLED")
tag = "%s%d%d" % ("cp" if plain else "other", *sys.version_info[:2])
host = "%s-%s-%s" % (tag, sys.platform, platform.machine())
print(json.dumps({"host": host, "path": sys.executable, "real": os.path.realpath(sys.executable)}, ensure_ascii=False))
"""

_BUILD = """\
exports_files(["bin/python3", "bin/local_python"])

alias(
    name = "packages",
    actual = "@gpu_sandbox_packages//:packages",
    visibility = ["//visibility:public"],
)
"""

_PACKAGES_BUILD = """\
filegroup(
    name = "packages",
    srcs = glob(["site/**"]),
    visibility = ["//visibility:public"],
)
"""

# The host's standard library is no declared input, so a worker would use its own, or have none.
# On this machine bin/python3 is a link to the installed interpreter; a worker gets a copy.
_LOCAL_PYTHON = """\
#!/bin/sh
[ -L "${0%/*}/python3" ] && exec "${0%/*}/python3" "$@"
echo "rules_gpu_sandbox: the host's Python was copied without its standard library, as remote execution does, and cannot run here." \\
  "Register a python_toolchain whose files include the standard library (see examples/hermetic_python), or build locally." >&2
exit 1
"""

def _candidates(rctx, hosts):
    if rctx.attr.interpreter:
        return [rctx.path(rctx.attr.interpreter)]
    chosen = rctx.getenv("GPU_SANDBOX_PYTHON")
    if chosen:
        return [chosen]
    versioned = {"python3." + host.split("-")[0].removeprefix("cp3"): None for host in hosts}
    return [path for path in [rctx.which(name) for name in ["python3"] + versioned.keys()] if path]

def _find_python(rctx, hosts):
    tried = []
    for candidate in _candidates(rctx, hosts):
        # A version manager's shim picks by working directory.
        result = rctx.execute([candidate, "-I", "-Xutf8", "-c", _PROBE], working_directory = str(rctx.workspace_root))
        python = json.decode(result.stdout, default = None)
        if python and python["host"] in hosts:
            return python
        tried.append("%s %s" % (candidate, "is " + python["host"] if python else "does not run"))
    fail("\nrules_gpu_sandbox found no Python that it has packages for: %s. It has them for %s. Name such a Python with --repo_env=GPU_SANDBOX_PYTHON=PATH." % (
        "; ".join(tried) or "python3 is not on PATH",
        ", ".join(hosts),
    ))

def _read_lock(rctx):
    return json.decode(rctx.read(Label("//tools:python_packages.json")))

def _host_python_impl(rctx):
    python = _find_python(rctx, _read_lock(rctx)["hosts"].keys())

    # Actions run this link: PATH there may name another Python, and an absolute path would be
    # part of their cache keys.
    rctx.symlink(python["real"], "bin/python3")
    rctx.file("bin/local_python", _LOCAL_PYTHON)
    if not rctx.attr.interpreter:
        rctx.watch(python["real"])
    write_file(rctx, "user_python.txt", python["path"])
    write_file(rctx, "host.txt", python["host"])
    rctx.file("BUILD.bazel", _BUILD, executable = False)

def _packages_impl(rctx):
    tools, lock = host_tools(rctx, site = rctx.path("site")), _read_lock(rctx)
    host = rctx.read(Label("@gpu_sandbox_python//:host.txt"))
    packages = [dict(lock["files"][file], file = file) for file in lock["hosts"][host]]
    run_repo_tool(rctx, tools, "install_wheels", {"into": "site", "wheels": fetch_packages(rctx, tools, packages)})
    clean_up(rctx)
    rctx.file("BUILD.bazel", _PACKAGES_BUILD, executable = False)

_INTERPRETER_ATTRS = {
    "interpreter": attr.label(
        doc = "A CPython executable that is a source file, such as one in a downloaded repository. By default `$GPU_SANDBOX_PYTHON`, else `python3` on PATH.",
    ),
}

_host_python = repository_rule(implementation = _host_python_impl, attrs = _INTERPRETER_ATTRS, configure = True)

_packages = repository_rule(implementation = _packages_impl, attrs = SOURCE_ATTRS)

def _python_impl(mctx):
    tags = [tag for module in mctx.modules if module.is_root for tag in module.tags.host]
    if len(tags) > 1:
        fail("MODULE.bazel calls python.host more than once. Keep one call.")
    _host_python(name = "gpu_sandbox_python", **{name: getattr(tag, name) for tag in tags for name in _INTERPRETER_ATTRS})
    _packages(name = "gpu_sandbox_packages", **{name: getattr(tag, name) for tag in tags for name in SOURCE_ATTRS})
    return mctx.extension_metadata(reproducible = True)

python = module_extension(
    implementation = _python_impl,
    doc = "Finds the Python that fetches and unpacks packages. It also runs the actions, unless you register a `python_toolchain`.",
    tag_classes = {
        "host": tag_class(
            doc = "Chooses the interpreter, and where its packages come from. Only the root module's call counts.",
            attrs = SOURCE_ATTRS | _INTERPRETER_ATTRS,
        ),
    },
)
