"""The `gpu-sandbox` command as a target, under the toolchain's Python."""

load(":runfiles_script.bzl", "SCRIPT_ATTRS", "find_runfile", "runfiles_script", "shell_quote")
load(":tool.bzl", "TOOLCHAIN")

visibility(["//rules/private/kernels", "//tools"])

_MAIN = 'import sys; sys.path[:0] = sys.argv.pop(1).split(":"); import gpu_sandbox.__main__'

def python_lines(ctx):
    """Lines of a `runfiles_script` that set gsb_python, gsb_launcher and gsb_roots, the import path.

    Args:
      ctx: The context of a rule that has TOOLCHAIN, whose `files` must be runfiles.

    Returns:
      A list.
    """
    python = ctx.toolchains[TOOLCHAIN]
    lines = [
        find_runfile(ctx, "gsb_python", python.interpreter),
        find_runfile(ctx, "gsb_launcher", python.launcher),
        "gsb_roots=${gsb_launcher%/*}",
    ]
    for marker in python.import_markers:
        up = "" if marker.is_directory else "%/*/*"
        lines += [find_runfile(ctx, "gsb_root", marker), "gsb_roots=$gsb_roots:${gsb_root%s}" % up]
    return lines

def _python_command_impl(ctx):
    lines = python_lines(ctx) + [
        # `bazel run` starts a program in its runfiles, but the user's paths count from their folder.
        'case $PWD in *.runfiles/*) cd "${BUILD_WORKING_DIRECTORY:-.}" || exit ;; esac',
        'exec "$gsb_python" -I -S -B -c %s "$gsb_roots" "$@"' % shell_quote(_MAIN),
    ]
    return [DefaultInfo(
        executable = runfiles_script(ctx, lines),
        runfiles = ctx.runfiles(ctx.files.data, transitive_files = ctx.toolchains[TOOLCHAIN].files),
    )]

python_command = rule(
    implementation = _python_command_impl,
    attrs = SCRIPT_ATTRS | {"data": attr.label_list(allow_files = True)},
    executable = True,
    toolchains = [TOOLCHAIN],
)
