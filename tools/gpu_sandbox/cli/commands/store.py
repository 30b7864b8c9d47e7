"""List or clean the store, where assemble keeps unpacked and compiled files."""

import argparse
import math
import time
from typing import Any

from gpu_sandbox.assembly.store import OFF, VARIABLE, Store, find_store
from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.units import format_size
from gpu_sandbox.cli.common import add_json, print_json
from gpu_sandbox.cli.report import count, print_table

_DAY = 24 * 60 * 60


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("action", nargs="?", choices=("list", "clean"), default="list", help="default: list")
    add("--unused-for", type=int, metavar="DAYS", help="clean only what was not used in that time")
    add_json(parser)
    parser.epilog = f"{VARIABLE}=DIR moves the store, and {VARIABLE}={OFF} turns it off."


def run(options: argparse.Namespace) -> int:
    """Clean the store if asked, and list what it holds."""
    store = find_store()
    if not store:
        raise GpuSandboxError(
            VARIABLE, f"is {OFF}, so there is no store", "Unset it, or name a folder."
        )
    days = options.unused_for
    if days is not None and (options.action != "clean" or days < 0):
        remedy = "For example: gpu-sandbox store clean --unused-for 30"
        raise GpuSandboxError("--unused-for", "goes with clean, and cannot be negative", remedy)
    report: dict[str, Any] = {}
    if options.action == "clean":
        report["freed"] = store.clean(math.inf if days is None else time.time() - days * _DAY)
    report |= _contents(store)
    if options.json:
        print_json(report)
    else:
        _print(report)
    return 0


def _contents(store: Store) -> dict[str, Any]:
    files = [status for _, status in store.stored_files()]
    entries = [
        {
            "name": entry.label,
            "files": len(entry.files),
            "size": sum(each.size for each in entry.files.values()),
            "last_used": time.strftime("%Y-%m-%d", time.localtime(used)),
        }
        for _, entry, used in store.entries()
    ]
    return {
        "directory": str(store.root),
        "size": sum(status.st_size for status in files),
        "shared": sum(status.st_size for status in files if status.st_nlink > 1),
        "entries": sorted(entries, key=lambda row: str(row["name"])),
    }


def _print(report: dict[str, Any]) -> None:
    if "freed" in report:
        print(f"Freed {format_size(report['freed'])}. Sandboxes keep their files.")
    rows = [
        (row["name"], format_size(row["size"]), count(row["files"]), f"used {row['last_used']}")
        for row in report["entries"]
    ]
    print_table("<>><", rows)
    size, shared = format_size(report["size"]), format_size(report["shared"])
    print(f"{report['directory']}: {size}, of which {shared} is shared with sandboxes")
