"""Keeps the kernels of the wanted GPUs in a sandbox's components."""

load("//rules/private:providers.bzl", "ComponentInfo")
load("//rules/private:tool.bzl", "TOOLCHAIN", "run_tool")
load(":targets.bzl", "is_library")

_TargetsInfo = provider(doc = "The value of the `gpu_targets` flag.", fields = ["names"])
_PrunedInfo = provider(
    doc = "Components after pruning, each in two parts, by name.",
    fields = {"data": "The part that is one pruned directory, or empty.", "rest": "Its other files."},
)

def _flag_impl(ctx):
    return [_TargetsInfo(names = ctx.build_setting_value)]

gpu_targets_flag = rule(
    implementation = _flag_impl,
    doc = "The GPUs whose kernels ROCm sandboxes keep, such as `gfx90a:xnack-,gfx1100`, or `all`.",
    build_setting = config.string_list(flag = True),
)

def _with(part, files, index):
    return ComponentInfo(name = part.name, version = part.version, license = part.license, edits = part.edits, files = files, index = index)

def _prune_impl(ctx):
    parts = {target[ComponentInfo].name: target[ComponentInfo] for target in ctx.attr.parts}
    names = ctx.attr.gpu_targets or ctx.attr._flag[_TargetsInfo].names
    pruned = {name: _with(part, {}, None) for name, part in parts.items()}
    if names in ([], ["all"]):
        return [_PrunedInfo(data = pruned, rest = parts)]

    requests, inputs = [], []
    log = ctx.actions.declare_file(ctx.label.name + "/notes.txt")
    outputs = [log]
    for name, part in parts.items():
        data = {path: file for path, file in part.files["runtime"].items() if not is_library(path)}
        if not data:
            continue
        directory = ctx.actions.declare_directory("%s/%s" % (ctx.label.name, name))
        index = ctx.actions.declare_file("%s/%s.index.json" % (ctx.label.name, name))
        requests.append({
            "directory": directory.path,
            "edits": part.edits,
            "files": {path: file.path for path, file in data.items()},
            "index": part.index.path if part.index else None,
            "new_index": index.path,
        })
        inputs += data.values() + ([part.index] if part.index else [])
        outputs += [directory, index]
        libraries = {path: file for path, file in part.files["runtime"].items() if path not in data}
        parts[name] = _with(part, part.files | {"runtime": libraries}, part.index)
        pruned[name] = _with(part, {"runtime": {".": directory}}, index)
    run_tool(
        ctx,
        action = "rocm_prune",
        request = {"gpu_targets": names, "label": ctx.attr.sandbox, "notes": log.path, "parts": requests},
        inputs = inputs,
        outputs = outputs,
        execution_requirements = ctx.attr.execution_requirements,
        mnemonic = "PruneKernels",
        progress_message = "Pruning kernels for %{label}",
    )
    return [_PrunedInfo(data = pruned, rest = parts)]

prune = rule(
    implementation = _prune_impl,
    doc = "Prunes all components in one action: a GPU is unknown only if none has kernels for it.",
    attrs = {
        "execution_requirements": attr.string_dict(),
        "gpu_targets": attr.string_list(doc = "If set, these instead of the flag's."),
        "parts": attr.label_list(providers = [ComponentInfo]),
        "sandbox": attr.string(doc = "What errors call the sandbox."),
        "_flag": attr.label(default = Label("//runtimes/rocm:gpu_targets")),
    },
    toolchains = [TOOLCHAIN],
)

def _pruned_part_impl(ctx):
    return [getattr(ctx.attr.pruned[_PrunedInfo], ctx.attr.half)[ctx.attr.component]]

pruned_part = rule(
    implementation = _pruned_part_impl,
    doc = "One part of a component of a `prune` target.",
    attrs = {
        "component": attr.string(),
        "half": attr.string(values = ["data", "rest"]),
        "pruned": attr.label(providers = [_PrunedInfo]),
    },
)
