"""Writes an executable shell script that can find its runfiles."""

visibility(["//rules/private/kernels", "//rules/private/sandbox"])

SCRIPT_ATTRS = {"_runfiles_header": attr.label(default = ":runfiles_header.sh", allow_single_file = True)}

def shell_quote(text):
    """`text` as one word of a shell command."""
    return "'%s'" % text.replace("'", "'\\''")

def find_runfile(ctx, variable, file):
    """A line of a script that sets `variable` to the absolute path of `file`, or exits."""
    outside = file.short_path.startswith("../")
    name = file.short_path[len("../"):] if outside else ctx.workspace_name + "/" + file.short_path
    return "%s=$(runfile %s) || exit" % (variable, shell_quote(name))

def runfiles_script(ctx, lines):
    """Declares the rule's executable.

    Args:
      ctx: The context of a rule that has SCRIPT_ATTRS.
      lines: What the script does after it has found its runfiles.

    Returns:
      The script's File.
    """
    script = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.expand_template(
        template = ctx.file._runfiles_header,
        output = script,
        substitutions = {"# {lines}": "\n".join(lines)},
        is_executable = True,
    )
    return script
