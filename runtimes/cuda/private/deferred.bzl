"""Aliases that `bazel query` does not follow.

A query takes every branch of a select() and loads each package that it meets, so plain aliases
would make it download every component for both processors. These name their target in a string,
which a transition makes the value of a label setting. The target that it names, a `reachable`,
undoes the transition, so all that is built keeps its configuration.
"""

load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load("//rules/private:providers.bzl", "ComponentInfo")

visibility("private")

_SETTING = "//runtimes/cuda/private:deferred"

_set = transition(implementation = lambda _settings, attr: {_SETTING: attr.actual}, inputs = [], outputs = [_SETTING])
_reset = transition(implementation = lambda _settings, _attr: {_SETTING: Label(":nothing")}, inputs = [], outputs = [_SETTING])

def _validations_of(target):
    """Bazel does not pass them on by itself through an attribute that starts with `_`."""
    groups = target[OutputGroupInfo] if OutputGroupInfo in target else None
    return OutputGroupInfo(_validation = getattr(groups, "_validation", depset()))

def _providers_of(target):
    default = DefaultInfo(files = target[DefaultInfo].files, runfiles = target[DefaultInfo].default_runfiles)
    return [default, _validations_of(target)] + [target[provider] for provider in (CcInfo, ComponentInfo) if provider in target]

def _reachable_impl(ctx):
    return _providers_of(ctx.attr.actual[0])

reachable = rule(
    implementation = _reachable_impl,
    attrs = {"actual": attr.label(allow_files = True, cfg = _reset)},
)

_ATTRS = {
    "actual": attr.string(doc = "The canonical label of a `reachable`."),
    "_setting": attr.label(default = _SETTING, cfg = _set),
}

def _deferred_impl(ctx):
    return _providers_of(ctx.attr._setting[0])

deferred = rule(implementation = _deferred_impl, attrs = _ATTRS)

deferred_headers = rule(implementation = _deferred_impl, attrs = _ATTRS, provides = [CcInfo])

def _deferred_tool_impl(ctx):
    link = ctx.actions.declare_file("bin/" + ctx.label.name)
    ctx.actions.symlink(output = link, target_file = ctx.files._setting[0], is_executable = True)
    return [DefaultInfo(executable = link), _validations_of(ctx.attr._setting[0])]

deferred_tool = rule(implementation = _deferred_tool_impl, attrs = _ATTRS, executable = True)
