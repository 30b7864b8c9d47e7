"""Assembles and verifies a sandbox of any vendor."""

load("//rules:copy_to_directory.bzl", "copy_to_directory")
load(":component.bzl", "component")
load(":layout.bzl", "layout", "layout_roots")
load(":macros.bzl", "helper_attrs")
load(":verify.bzl", "verified_sandbox")

def by_architecture(x86_64, aarch64):
    """Selects by the target platform's processor."""
    return select(
        {Label("@platforms//cpu:aarch64"): aarch64, Label("@platforms//cpu:x86_64"): x86_64},
        no_match_error = "GPU sandboxes exist for x86-64 and aarch64 Linux only.",
    )

def plugin_edits(runtime):
    """The `patchelf` attributes that send a plugin's dlopen through the shim beside it."""
    return {
        "add_needed": [runtime["shim"]],
        "rename_dynamic_symbols": {"dlopen": runtime["entry"]},
        "set_rpath": "$ORIGIN",
    }

def sandbox(name, *, runtime, runtime_version, shim, parts, extra_srcs = [], max_size = "", layout_attrs = {}, copy_attrs = {}, **kwargs):
    """Declares the directory `name`.

    Args:
      name: The target and its directory.
      runtime: The RUNTIME of a components.bzl.
      runtime_version: The vendor's release.
      shim: The target of the runtime's shim.
      parts: Targets that have ComponentInfo.
      extra_srcs: The user's own files.
      max_size: A size limit, or "".
      layout_attrs: More attributes of `layout`: tools, headers, headers_of, host_libraries.
      copy_attrs: More attributes of `copy_to_directory`.
      **kwargs: Common attributes.
    """
    helper = helper_attrs(kwargs)
    component(
        name = name + ".own",
        component = "gpu_sandbox",
        spdx = "Apache-2.0",
        placed = {
            shim: "lib/" + runtime["shim"],
            Label("//runtimes/common:shipped_loader"): "lib/libgpu_sandbox.so.0",
            Label("//:LICENSE"): "licenses/gpu_sandbox/LICENSE",
        },
        **helper
    )
    component(name = name + ".extra", component = "extra", loose = extra_srcs, **helper)
    layout(
        name = name + ".layout",
        architecture = by_architecture("x86_64", "aarch64"),
        parts = parts + [name + ".own", name + ".extra"],
        runtime = runtime["name"],
        runtime_version = runtime_version,
        **(layout_attrs | helper)
    )
    copy_to_directory(
        name = name + ".directory",
        srcs = [name + ".layout"],
        out = name,
        include_external_repositories = ["**"],
        root_paths = layout_roots(name + ".layout"),
        **(copy_attrs | helper)
    )
    verified_sandbox(
        name = name,
        layout = name + ".layout",
        max_size = max_size,
        sandbox = name + ".directory",
        **kwargs
    )
