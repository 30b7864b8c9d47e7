"""gpu-sandbox verify"""

import dataclasses
from pathlib import Path

from gpu_sandbox.cli.common import parser_for, print_json
from gpu_sandbox.cli.vendors import verify_directory
from gpu_sandbox.verify.report import render


def main(argv: list[str]) -> int:
    parser = parser_for("verify", report=True)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--hashes", action="store_true", help="also check every file's SHA-256")
    parser.add_argument(
        "--host-library",
        action="append",
        default=[],
        metavar="NAME",
        help="one more library that may come from the host, or a pattern; repeatable",
    )
    options = parser.parse_args(argv)
    report = verify_directory(options.directory, options.host_library, hashes=options.hashes)
    if options.json:
        print_json({"ok": not report.problems, **dataclasses.asdict(report)})
    else:
        print(render(report, str(options.directory)), end="")
    return 1 if report.problems else 0
