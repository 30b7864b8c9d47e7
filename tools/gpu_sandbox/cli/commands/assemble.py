"""Make a sandbox from a lock, without Bazel."""

import argparse
import functools
import platform
from pathlib import Path

from gpu_sandbox.assembly.build import Sources, assemble
from gpu_sandbox.assembly.destination import new_sandbox
from gpu_sandbox.assembly.store import check_once
from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.units import format_size
from gpu_sandbox.cli.acceptance import accept_sandbox
from gpu_sandbox.cli.common import (
    add_from,
    add_host_library,
    add_link,
    add_output,
    add_program,
    comma_list,
    read_program,
)
from gpu_sandbox.cli.progress import show_progress
from gpu_sandbox.model import manifest, size_limit
from gpu_sandbox.packages.lock import ARCHITECTURES, SEALS
from gpu_sandbox.spec.choice import Choice
from gpu_sandbox.spec.components import load_runtime, runtime_names
from gpu_sandbox.spec.locks import shipped_versions
from gpu_sandbox.vendors.interface import supply


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_output(parser, "DIR", "the sandbox to write or replace")
    parser.add_argument("--runtime", choices=runtime_names(), default="cuda", help="default: cuda")
    _add_contents(parser)
    _add_sources(parser)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = "\n\n".join(map(_component_list, runtime_names()))


def _add_contents(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("what the sandbox holds").add_argument
    names = {"type": comma_list, "action": "extend", "metavar": "LIST"}
    add("--components", **names, help="only these, the plugin and what they need")  # type: ignore[arg-type]
    add("--without", **names, default=[], help="components to leave out")  # type: ignore[arg-type]
    add(
        "--architecture",
        choices=ARCHITECTURES,
        default=platform.machine(),
        help="default: this machine's",
    )
    add("--no-tools", dest="tools", action="store_false", help="leave out ptxas and nvlink")
    add("--headers", action="store_true", help="add the components' headers")
    add("--seal", choices=SEALS, default="", help="what the launcher seals (default: process)")
    add(
        "--gpu-targets",
        "--gpu_targets",
        action="append",
        metavar="LIST",
        help="ROCm: the GPUs to keep kernels for, such as gfx90a,gfx1100 (default: all)",
    )
    add("--compress", action="store_true", help="ROCm 6.2 or later: compress the code objects")
    add("--max-size", metavar="SIZE", help="fail above this size, such as 2.5GB")
    add_host_library(parser)


def _add_sources(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("where its files come from")
    lock = group.add_mutually_exclusive_group()
    versions = ", ".join(shipped_versions())
    lock.add_argument("--cuda", metavar="VERSION", help=f"a shipped lock: {versions}")
    lock.add_argument("--lock", type=Path, help="a lock of your own")
    group.add_argument("--plugin", type=Path, metavar="FILE", help="your own plugin, unpatched")
    add_program(group, "to choose for, whose installed wheels are used unless a lock is named")
    add_from(group)
    add_link(parser, "the store")
    for flag, metavar, meaning in (
        ("--source", "[COMPONENT=]PATH", "a folder or archive: one CUDA component, or a ROCm"),
        ("--data", "PATTERN", "ROCm: more files to take"),
        ("--exclude", "PATTERN", "ROCm: files to leave out"),
        ("--mirror", "URL", "ROCm: a mirror of Debian, to try before apt's"),
    ):
        text = f"{meaning}; repeatable"
        group.add_argument(flag, action="append", default=[], metavar=metavar, help=text)


def _component_list(runtime: str) -> str:
    components = load_runtime(runtime).components.values()
    rows = (f"  {each.name:<18}{each.features}" for each in components)
    return "\n".join([f"components of {runtime}, and what each is needed for:", *rows])


def _choice(options: argparse.Namespace) -> Choice:
    if options.gpu_targets and not "".join(options.gpu_targets).strip(" ,;"):
        raise GpuSandboxError("--gpu-targets", "is empty", "Name the GPUs to keep, or `all`.")
    return Choice(
        architecture=options.architecture,
        components=None if options.components is None else tuple(options.components),
        without=tuple(options.without),
        tools=options.tools,
        headers=options.headers,
        host_libraries=tuple(options.host_library),
        seal=options.seal,
        gpu_targets=tuple(options.gpu_targets or ()),
        compress=options.compress,
    )


def _sources(options: argparse.Namespace) -> Sources:
    return Sources(
        lock=options.lock,
        version=options.cuda,
        local_folders=options.local_folders,
        supplied=options.source,
        plugin=options.plugin,
        data=options.data,
        exclude=options.exclude,
        mirrors=[mirror.rstrip("/") for mirror in options.mirror],
        link=options.link,
        program=read_program(options),
    )


def run(options: argparse.Namespace) -> int:
    vendor = supply(options.runtime)
    sources = _sources(options)
    supplier = vendor.supplier(_choice(options), sources)
    if options.max_size:
        size_limit.parse(options.max_size)
    with new_sandbox(options.out) as root:
        with show_progress() as progress:
            assemble(supplier, vendor.adapt, root, progress)
        listed = manifest.read_file(root / manifest.NAME)
        accept = functools.partial(accept_sandbox, root, options.out, options.max_size)
        if sources.program:
            accept(sources.program)
        else:  # The manifest has every file's hash, so equal manifests get equal verdicts.
            check_once(f"verification of {listed.title()}", [listed, options.max_size], accept)
    size = format_size(sum(entry.size for entry in listed.files.values()))
    print(f"Wrote {options.out}: {listed.title()}, {len(listed.files) + 1} files, {size}")
    return 0
