"""The body of `sandbox_layers`."""

load("//rules/private:providers.bzl", "SandboxInfo")
load("//rules/private/python:tool.bzl", "TOOLCHAIN", "run_tool")
load(":sandbox_directory.bzl", "sandbox_directory")

visibility("//rules")

_EXTENSIONS = {"gzip": ".tar.gz", "none": ".tar", "zstd": ".tar.zst"}
_ROLES = ["runtime", "tool", "header"]

def _layer_names(attr):
    if attr.split == "none":
        return ["sandbox"]
    if attr.split == "role":
        return [role for role in _ROLES if role in attr.roles]
    if SandboxInfo not in attr.sandbox:
        fail("{} does not say what its components are. Use split = \"none\" or \"role\".".format(attr.sandbox.label))
    return attr.sandbox[SandboxInfo].components + (["manifest"] if "runtime" in attr.roles else [])

def _sandbox_layers_impl(ctx):
    if not ctx.attr.roles or [role for role in ctx.attr.roles if role not in _ROLES]:
        fail("roles is {}. Choose from {}; licences go with their files.".format(ctx.attr.roles, _ROLES))
    directory = sandbox_directory(ctx.attr.sandbox)
    extension = _EXTENSIONS[ctx.attr.compression]
    tars = {
        name: ctx.actions.declare_file(ctx.label.name + ("" if ctx.attr.split == "none" else "/" + name) + extension)
        for name in _layer_names(ctx.attr)
    }
    run_tool(
        ctx,
        action = "pack",
        request = {
            "compression": ctx.attr.compression,
            "directory": directory.path,
            "max_size": ctx.attr.max_size,
            "outputs": {name: tar.path for name, tar in tars.items()},
            "prefix": ctx.attr.prefix,
            "roles": ctx.attr.roles,
            "split": ctx.attr.split,
        },
        inputs = [directory],
        outputs = tars.values(),
        mnemonic = "SandboxLayers",
        progress_message = "Packing the layers of %{label}",
    )
    return [
        DefaultInfo(files = depset(tars.values()), runfiles = ctx.runfiles(tars.values())),
        OutputGroupInfo(**{name: depset([tar]) for name, tar in tars.items()}),
    ]

sandbox_layers = rule(
    implementation = _sandbox_layers_impl,
    doc = """Packs a sandbox as reproducible tar files, for `tars` of `oci_image` or Docker's `ADD`.

The output is `<name>.tar.gz`, or with `split` one `<name>/<layer>.tar.gz` for each layer, lowest
first. Each layer is also an output group of its name.
""",
    attrs = {
        "compression": attr.string(
            default = "gzip",
            values = ["gzip", "none", "zstd"],
            doc = "Gives `.tar.gz`, `.tar` or `.tar.zst`.",
        ),
        "max_size": attr.string(
            doc = """Fails the build, naming the largest files, if the packed files add up to more than
this before compression. For example `2.5GB` or `900 MiB`.""",
        ),
        "prefix": attr.string(
            default = "/opt/gpu-sandbox",
            doc = "The sandbox's folder in the image.",
        ),
        "roles": attr.string_list(
            default = _ROLES,
            doc = "Which kinds of file to pack. Licences go with the files that they cover.",
        ),
        "sandbox": attr.label(
            mandatory = True,
            allow_files = True,
            doc = "A target whose one file is the sandbox.",
        ),
        "split": attr.string(
            default = "none",
            values = ["component", "none", "role"],
            doc = """`role` gives a layer for each of `roles`. `component` gives one for each component
and a last one for the manifest; it needs a `cuda_sandbox` or `rocm_sandbox`.""",
        ),
    },
    toolchains = [TOOLCHAIN],
)
