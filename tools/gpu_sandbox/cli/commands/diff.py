"""Say what differs between two sandboxes."""

import argparse
import dataclasses
from pathlib import Path

from gpu_sandbox.base.units import format_size
from gpu_sandbox.cli.common import add_json, print_json
from gpu_sandbox.cli.report import count, print_table
from gpu_sandbox.report import diff

_FILES_SHOWN = 12


def _arrow(old: str | None, new: str | None) -> str:
    return f"{old} -> {new}" if old and new and old != new else old or new or ""


def _named(path: str | None, is_stand_in: bool) -> str | None:
    return f"{path} (stand-in)" if is_stand_in else path


def _growth(old: int, new: int) -> str:
    return "+" * (new > old) + format_size(new - old) if new != old else ""


def _print_facts(facts: dict[str, tuple[str, str]]) -> None:
    for key, (old, new) in facts.items():
        change = f"{old or 'none'} -> {new or 'none'}"
        if key == "host_libraries":
            before, after = set(old.split()), set(new.split())
            change = ", ".join("-+"[name in after] + name for name in sorted(before ^ after))
        print(f"{key.replace('_', ' ')}: {change}")


def _print(difference: diff.Difference, every_file: bool) -> None:
    _print_facts(difference.facts)
    rows = []
    for each in difference.components:
        title = f"{each.name} {_arrow(each.old_version, each.new_version)}"
        rows += [("", "", ""), (each.change, title, _growth(each.old_size, each.new_size))]
        if each.old_license and each.new_license and each.old_license != each.new_license:
            rows.append(("  licence", "  " + _arrow(each.old_license, each.new_license), ""))
        for name, (before, after) in each.packages.items():
            rows.append(("  package", f"  {name} {before or 'none'} -> {after or 'none'}", ""))
        files = sorted(each.files, key=lambda file: -max(file.old_size, file.new_size))
        for file in files if every_file else files[:_FILES_SHOWN]:
            paths = _arrow(
                _named(file.old_path, file.old_is_stand_in),
                _named(file.new_path, file.new_is_stand_in),
            )
            rows.append((f"  {file.change}", f"  {paths}", _growth(file.old_size, file.new_size)))
        if not every_file and len(files) > _FILES_SHOWN:
            more = count(len(files) - _FILES_SHOWN, "smaller file")
            rows.append(("", f"  and {more} (--all lists them)", ""))
    print_table("<<>", rows[not difference.facts :])
    if difference.unchanged:
        print(f"\nunchanged: {', '.join(difference.unchanged)}")
    old, new = difference.old_size, difference.new_size
    growth = f" ({_growth(old, new)})" if new != old else ""
    print(f"\nsize: {_arrow(format_size(old), format_size(new))}{growth}")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("old", type=Path, help="a sandbox, or a manifest.json kept from one")
    add("new", type=Path, help="the sandbox or manifest to compare it with")
    add("--all", action="store_true", help=f"list more than {_FILES_SHOWN} files a component")
    add("--exit-code", action="store_true", help="exit with 1 if they differ")
    add_json(parser)


def run(options: argparse.Namespace) -> int:
    difference = diff.compare(diff.load(options.old), diff.load(options.new))
    if options.json:
        print_json(dataclasses.asdict(difference))
    elif difference.identical:
        print("The sandboxes are the same.")
    else:
        _print(difference, options.all)
    return int(options.exit_code and not difference.identical)
