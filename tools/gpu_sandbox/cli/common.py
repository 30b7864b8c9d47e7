"""What the subcommands share: the parser and the printing of reports."""

import argparse
import json

from absl.flags import argparse_flags

from gpu_sandbox.cli.main import COMMANDS


def parser_for(command: str, *, report: bool = False) -> argparse.ArgumentParser:
    """A parser for one subcommand. A `report` command has `--json`."""
    parser: argparse.ArgumentParser = argparse_flags.ArgumentParser(
        prog=f"gpu-sandbox {command}", description=COMMANDS[command], allow_abbrev=False
    )
    if report:
        parser.add_argument("--json", action="store_true", help="print the report as JSON")
    return parser


def comma_list(text: str) -> list[str]:
    """The items of `a,b, c`."""
    return text.replace(",", " ").split()


def print_json(report: object) -> None:
    """Print a report for programs."""
    print(json.dumps(report, indent=2))
