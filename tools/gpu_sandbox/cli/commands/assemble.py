"""gpu-sandbox assemble"""

import argparse
import platform
import sys
from pathlib import Path

from gpu_sandbox.assembly.destination import check_replaceable
from gpu_sandbox.base.atomic import new_directory
from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.units import format_size
from gpu_sandbox.cli.common import comma_list, parser_for
from gpu_sandbox.cli.progress import show_progress
from gpu_sandbox.cli.vendors import verify_directory
from gpu_sandbox.model import size_limit
from gpu_sandbox.packages.lock import ARCHITECTURES
from gpu_sandbox.spec.choice import PLUGIN, Choice, choose_components, default_components
from gpu_sandbox.spec.locks import find_lock, shipped_versions
from gpu_sandbox.vendors.cuda.assembly import assemble
from gpu_sandbox.verify.report import render


def _source(text: str) -> tuple[str, Path]:
    name, _, path = text.partition("=")
    if not path:
        raise argparse.ArgumentTypeError(f"{text!r} is not COMPONENT=PATH")
    return name, Path(path).expanduser()


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = parser_for("assemble")
    add, versions = parser.add_argument, shipped_versions()
    add("--out", required=True, type=Path, metavar="DIR", help="the sandbox to write or replace")
    lock = parser.add_mutually_exclusive_group()
    lock.add_argument("--cuda", default=versions[0], help=f"a shipped lock: {', '.join(versions)}")
    lock.add_argument("--lock", type=Path, help="a lock written by `gpu-sandbox lock`")
    add("--architecture", choices=ARCHITECTURES, default=platform.machine())
    add("--components", type=comma_list, action="extend", help="hold only these and what they need")
    add("--without", type=comma_list, action="extend", default=[], help="components to leave out")
    add(
        "--from",
        dest="local",
        action="append",
        default=[],
        type=Path,
        metavar="DIR",
        help="take locked files and wheels from here where their hashes match; repeatable",
    )
    add(
        "--source",
        action="append",
        default=[],
        type=_source,
        metavar="COMPONENT=PATH",
        help="take a component from a folder or archive instead of the lock; repeatable",
    )
    add("--plugin", type=Path, metavar="FILE", help="your own build of the plugin, unpatched")
    add("--no-tools", dest="tools", action="store_false", help="leave out ptxas and nvlink")
    add("--headers", action="store_true", help="add the components' headers")
    add("--host-library", action="append", default=[], metavar="NAME", help="as for verify")
    add("--max-size", metavar="SIZE", help="fail above this size, such as 2.5GB")
    return parser.parse_args(argv)


def main(argv: list[str]) -> int:
    options = _parse(argv)
    lock = find_lock(options.lock or options.cuda)
    names = options.components
    if names is None:
        names = [*default_components(lock), *(name for name, _ in options.source)]
    choice = Choice(
        lock=lock,
        architecture=options.architecture,
        components=choose_components(names, options.without),
        sources=options.source + ([(PLUGIN, options.plugin)] if options.plugin else []),
        tools=options.tools,
        headers=options.headers,
        host_libraries=tuple(options.host_library),
    )
    if options.max_size:
        size_limit.parse(options.max_size)
    check_replaceable(options.out)
    with new_directory(options.out) as root:
        with show_progress(len(choice.components)) as progress:
            listing = assemble(choice, root, options.local, progress)
        report = verify_directory(root)
        if report.problems:
            print(render(report, str(options.out)), end="", file=sys.stderr)
            raise GpuSandboxError(options.out, "was not written", "Mend the problems above.")
        if options.max_size:
            size_limit.check(root, options.max_size, str(options.out))
        check_replaceable(options.out)  # Minutes may have passed.
    size = format_size(sum(entry.size for entry in listing.files.values()))
    print(f"Wrote {options.out}: CUDA {choice.lock.version}, {report.files} files, {size}")
    return 0
