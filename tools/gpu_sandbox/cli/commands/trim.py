"""Copy a sandbox, keeping only the files that traced runs used."""

import argparse
from pathlib import Path

from gpu_sandbox.assembly.destination import new_sandbox
from gpu_sandbox.base.units import format_size
from gpu_sandbox.cli.acceptance import accept_sandbox
from gpu_sandbox.cli.common import add_json, add_link, add_output, print_json
from gpu_sandbox.cli.report import check_output, count
from gpu_sandbox.model.sandbox import Sandbox
from gpu_sandbox.ship import trim


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("directory", type=Path, help="the full sandbox, which is not changed")
    add(
        "--trace",
        type=Path,
        required=True,
        action="extend",
        nargs="+",
        metavar="FILE",
        help="files written by `run --trace`; repeatable",
    )
    add_output(parser, "DIR", "the trimmed sandbox to write or replace")
    add("--no-strip", dest="strip", action="store_false", help="keep the plugin's symbol table")
    add("--max-size", default="", metavar="SIZE", help="fail above this size, such as 1GB")
    add_link(parser, "the full sandbox")
    add_json(parser)


def run(options: argparse.Namespace) -> int:
    sandbox = Sandbox(options.directory, hashed=True)
    check_output(options.out, options.directory)
    planned = trim.plan(sandbox, options.trace)
    with new_sandbox(options.out) as root:
        listed = trim.write(sandbox, planned, root, stripping=options.strip, link=options.link)
        accept_sandbox(root, options.out, options.max_size)
    before = sum(entry.size for entry in sandbox.files.values())
    after = sum(entry.size for entry in listed.files.values())
    if options.json:
        sizes = {"bytes_before": before, "bytes_after": after}
        paths = {"trimmed": listed.trimmed, "stand_ins": listed.stand_ins}
        print_json({**sizes, "kept": sorted(listed.files), **paths})
    else:
        share = f"{after / before:.0%} of {format_size(before)}"
        print(f"Wrote {options.out}: {count(len(listed.files))}, {format_size(after)} ({share})")
        if listed.stand_ins:
            print("Stand-ins:", *(path.removeprefix("lib/") for path in listed.stand_ins))
    return 0
