"""The body of `sandbox_sbom`."""

load("//rules/private/python:tool.bzl", "TOOLCHAIN", "run_tool")
load(":sandbox_directory.bzl", "sandbox_directory")

visibility("//rules")

def _sandbox_sbom_impl(ctx):
    directory = sandbox_directory(ctx.attr.sandbox)
    out = ctx.actions.declare_file(ctx.label.name + ".cdx.json")
    run_tool(
        ctx,
        action = "sbom",
        request = {
            "directory": directory.path,
            "name": ctx.attr.product,
            "out": out.path,
            "version": ctx.attr.version,
        },
        inputs = [directory],
        outputs = [out],
        mnemonic = "SandboxSbom",
        progress_message = "Writing the bill of materials %{output}",
    )
    return [DefaultInfo(files = depset([out]), runfiles = ctx.runfiles([out]))]

sandbox_sbom = rule(
    implementation = _sandbox_sbom_impl,
    doc = """Writes `<name>.cdx.json`, a reproducible CycloneDX 1.6 bill of materials.

It lists each component with its version, hash, licence, packages and files.
""",
    attrs = {
        "product": attr.string(
            doc = "What the bill calls the sandbox. By default, `cuda-sandbox` or `rocm-sandbox`.",
        ),
        "sandbox": attr.label(
            mandatory = True,
            allow_files = True,
            doc = "A target whose one file is a sandbox with a manifest.",
        ),
        "version": attr.string(doc = "The sandbox's version. By default, the runtime's."),
    },
    toolchains = [TOOLCHAIN],
)
