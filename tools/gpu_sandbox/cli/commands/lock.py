"""Write a lock for your frameworks, or for a version of the plugin."""

import argparse
import os
import platform
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gpu_sandbox.base.atomic import new_file
from gpu_sandbox.base.errors import GpuSandboxError, warn
from gpu_sandbox.cli.common import add_output, comma_list
from gpu_sandbox.clients.undeclared import PREBUILT, UNDECLARED
from gpu_sandbox.packages.download import Downloader
from gpu_sandbox.packages.lock import ARCHITECTURES, Lock
from gpu_sandbox.spec.locks import find_lock, shipped_versions
from gpu_sandbox.vendors.cuda.locking import make_lock
from gpu_sandbox.vendors.cuda.locking.install import install_command
from gpu_sandbox.vendors.cuda.locking.request import Request, parse_requirement


def add_arguments(parser: argparse.ArgumentParser) -> None:
    def repeatable(flag: str, metavar: str, text: str, **more: Any) -> None:
        text += "; repeatable"
        parser.add_argument(flag, action="append", default=[], metavar=metavar, help=text, **more)

    repeatable("--for", "REQUIREMENT", "a package to serve, such as torch==2.11.0", dest="packages")
    parser.add_argument(
        "--requirements",
        type=Path,
        metavar="FILE",
        help="a requirements.txt, pylock.toml or uv.lock with the packages to serve",
    )
    parser.add_argument("--plugin", default="", help="a version of JAX's PJRT plugin")
    parser.add_argument(
        "--update", type=Path, metavar="LOCK", help="change only what is asked in this lock"
    )
    parser.add_argument(
        "--cuda",
        default="",
        help=f"13, 13.0 or 13.0.2 (default: what the packages pin, else {shipped_versions()[0]})",
    )
    repeatable("--components", "LIST", "more components to lock, such as cuda_compiler,libnpp")
    repeatable("--pin", "PIN", "a version of a component or wheel, such as cudnn==9.19.0.56")
    repeatable("--redistrib", "FILE_OR_URL", "one of NVIDIA's redistrib_X.Y.Z.json lists")
    repeatable(
        "--architecture",
        "NAME",
        f"{' or '.join(ARCHITECTURES)} (default: this machine's, but both for --plugin)",
        choices=ARCHITECTURES,
    )
    parser.add_argument(
        "--python", default="", help="the version that will run the packages (default: this one)"
    )
    add_output(parser, "LOCK", "the lock to write (default: that of --update)", required=False)


def run(options: argparse.Namespace) -> int:
    request, out = _request(options), options.out or options.update
    if not out:
        options.usage_error("name the lock to write with --out")
    if options.requirements and os.path.realpath(out) == os.path.realpath(options.requirements):
        cause = "is the file of requirements, which the lock would replace"
        raise GpuSandboxError(out, cause, "Name another file with --out.")
    downloader = Downloader()
    with new_file(out) as stream:  # Opened first, so that a bad path fails at once.
        lock, selection = make_lock(request, downloader, lambda line: print(line, file=sys.stderr))
        stream.write(lock.to_bytes())
    plugin = f", plugin {request.plugin}" if request.plugin else ""
    print(f"Wrote {out}: CUDA {lock.version}{plugin}")
    for line in _changes(request.previous, lock, request.architectures[0]):
        print(f"  {line}")
    if command := install_command(request, selection, has_pip=downloader.pip.exists):
        python = selection.resolver.target.python
        print(f"To install the packages on Python {python} without NVIDIA's wheels:")
        print(command)
    return 0


def _request(options: argparse.Namespace) -> Request:
    components = comma_list(",".join(options.components))
    sources = (options.packages, options.requirements, options.plugin, options.update)
    if not any([*sources, components, options.redistrib]):
        flags = "--for, --requirements, --plugin, --components, --redistrib or --update"
        options.usage_error(f"say what to lock with {flags}")
    previous = find_lock(options.update) if options.update else None
    architectures = [*(previous.architectures if previous else ()), *options.architecture]
    if not architectures:
        architectures = [*ARCHITECTURES] if options.plugin else [platform.machine()]
    requirements = [parse_requirement(text) for text in options.packages]
    cuda = options.cuda or (previous.version if previous else shipped_versions()[0])
    for each in requirements:
        if build := PREBUILT.get(each.name, "").format(major=cuda.partition(".")[0]):
            warn(f"{each.name} has no wheels, so its build {build} is used.")
            each.name = build
    return Request(
        architectures=sorted({*architectures}, key=lambda name: name != platform.machine()),
        requirements=requirements,
        file=options.requirements,
        plugin=options.plugin,
        cuda=options.cuda,
        pins=[parse_requirement(text) for text in options.pin],
        components=components,
        redistribs=options.redistrib,
        python=options.python,
        previous=previous,
        undeclared=UNDECLARED,
    )


def _changes(previous: Lock | None, lock: Lock, architecture: str) -> Iterator[str]:
    """A line for each component that is new or has another version."""
    before = previous.architectures.get(architecture, {}) if previous else {}
    for name, (package, *_) in lock.architectures[architecture].items():
        if name not in before:
            yield f"{name} {package.version}"
        elif before[name][0].file != package.file:
            yield f"{name} {before[name][0].version} -> {package.version}"
