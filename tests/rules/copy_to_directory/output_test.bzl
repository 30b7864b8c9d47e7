"""A test that compares what a shell command prints with what it should."""

_SCRIPT = """\
#!/bin/bash
set -euo pipefail
export LC_ALL=C
set -- {files}
({command}) >"$TEST_TMPDIR/actual"
diff -u {expected} "$TEST_TMPDIR/actual"
"""

def _output_test_impl(ctx):
    expected = ctx.actions.declare_file(ctx.label.name + ".expected")
    ctx.actions.write(expected, "".join([line + "\n" for line in ctx.attr.expected]))
    script = ctx.actions.declare_file(ctx.label.name + ".sh")
    ctx.actions.write(script, is_executable = True, content = _SCRIPT.format(
        command = ctx.attr.command,
        expected = expected.short_path,
        files = " ".join([file.short_path for file in ctx.files.target]),
    ))

    # Only the target's own runfiles, so that the test also shows what a dependent gets.
    runfiles = ctx.runfiles([expected]).merge(ctx.attr.target[DefaultInfo].default_runfiles)
    return [DefaultInfo(executable = script, runfiles = runfiles)]

output_test = rule(
    implementation = _output_test_impl,
    test = True,
    attrs = {
        "command": attr.string(
            default = """cd "$1" && find -L . -type f -printf '%P\\n' | sort | xargs -r grep -H ''""",
            doc = "Gets the target's files as arguments. By default, prints a directory as path:line.",
        ),
        "expected": attr.string_list(doc = "The lines that it must print."),
        "target": attr.label(mandatory = True, doc = "What is tested."),
    },
)
