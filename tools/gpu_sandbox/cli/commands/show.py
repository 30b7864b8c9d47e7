"""Print a sandbox's sizes and dependencies."""

import argparse
import dataclasses
import sys
from pathlib import Path
from typing import Any

from gpu_sandbox.base import atomic
from gpu_sandbox.base.units import format_size
from gpu_sandbox.cli.common import add_json, add_program, print_json, read_program
from gpu_sandbox.cli.report import check_output, count, print_table
from gpu_sandbox.model import graph
from gpu_sandbox.model.graph import Edge, Graph
from gpu_sandbox.model.needs import oldest_glibc
from gpu_sandbox.model.sandbox import Sandbox, by_component
from gpu_sandbox.report import picture, why

_NOTES = {"needed": "", "dlopen": "dlopen", "optional": "dlopen, optional", "uses": "used"}
_VERBS = {"needed": "needs", "dlopen": "opens", "optional": "may open", "uses": "uses"}
_BAR = 20


def _report(sandbox: Sandbox, loads: Graph) -> dict[str, Any]:
    listed = sandbox.manifest
    components = [
        {
            "name": name,
            "version": sandbox.component(name).version,
            "license": sandbox.component(name).license,
            "size": sum(entry.size for entry in files.values()),
            "files": [{"path": p, "role": e.role, "size": e.size} for p, e in files.items()],
        }
        for name, files in by_component(sandbox.files).items()
    ]
    return {
        "runtime": sandbox.runtime.name,
        "runtime_version": listed.runtime_version or None,
        "architecture": listed.architecture,
        "size": sum(entry.size for entry in sandbox.files.values()),
        "glibc": oldest_glibc(sandbox) or None,
        "host_libraries": loads.host(),
        "components": components,
        "stand_ins": listed.stand_ins,
        "edges": [dataclasses.asdict(edge) for edges in loads.edges.values() for edge in edges],
    }


def _in_output_encoding(text: str) -> str:
    """Line drawing, or ASCII where the output's encoding has none."""
    if (sys.stdout.encoding or "").lower().startswith("utf"):
        return text
    return text.translate(str.maketrans("├└│─█", "|`|-#"))


def _print_sizes(sandbox: Sandbox, report: dict[str, Any]) -> None:
    total = f"{format_size(report['size'])} in {count(len(sandbox.files))}"
    print(f"{sandbox.manifest.title()}: {total}\n")
    components = sorted(report["components"], key=lambda each: -each["size"])
    rows = [("component", "version", "files", "size", "share", "")]
    for each in components:
        size = each["size"]
        bar = _in_output_encoding("█" * round(_BAR * size / max(components[0]["size"], 1)))
        figures = str(len(each["files"])), format_size(size), f"{size / max(report['size'], 1):.0%}"
        is_replaced = sandbox.manifest.has_only_stand_ins(each["name"])
        rows.append((each["name"], each["version"], *figures, "stand-in" if is_replaced else bar))
    print_table("<<>>><", rows)


def _print_tree(loads: Graph, stand_ins: frozenset[str]) -> None:
    """Each file's own loads are listed once, where it is nearest to its root."""
    listed: set[str] = set()
    for root in loads.roots():
        arrivals = loads.arrivals(root)
        pending: list[tuple[Edge | None, str, str]] = [(None, "", "")]
        while pending:
            edge, branch, indent = pending.pop()
            path = edge.target if edge else root
            below = [e for e in loads.edges.get(path, []) if e.found != "host"]
            here = path not in listed and (edge is None or arrivals.get(path) is edge)
            notes = [_NOTES[edge.kind], "absent" * (edge.found == "absent")] if edge else []
            notes += ["stand-in"] * (path in stand_ins)
            note = f"  ({', '.join(filter(None, notes))})" if any(notes) else ""
            more = " ..." if below and not here else ""
            print(f"{_in_output_encoding(branch)}{path.removeprefix('lib/')}{note}{more}")
            if here:
                listed.add(path)
                for child in reversed(below):
                    fork, stem = ("└── ", "    ") if child is below[-1] else ("├── ", "│   ")
                    pending.append((child, indent + fork, indent + stem))


def _print_reason(reason: why.Reason) -> None:
    print(f"{reason.path} ({format_size(reason.size)}) is {reason.purpose}.")
    rows = [("component", f"{reason.component} {reason.version}")]
    rows += [("needed for", reason.features)] * bool(reason.features)
    rows += [("comes with", ", ".join(reason.required_by))] * bool(reason.required_by)
    others = [edge for edge in reason.loaded_by if edge not in reason.chain]
    for label, edges in (("from the plugin", reason.chain), ("also", others)):
        for edge in edges:
            sentence = f"{edge.source} {_VERBS[edge.kind]} {edge.target}"
            rows.append((label * (edge is edges[0]), sentence))
    if reason.purpose.startswith("a library") and not reason.loaded_by:
        rows.append(("loaded by", "no file of the sandbox, as far as is known"))
    print_table("<<", rows, indent="  ")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("directory", type=Path, help="the sandbox")
    add("--why", metavar="FILE", help="say why a file (path, name or component) is there")
    add("--picture", metavar="SVG", type=Path, help="also draw the graph into this .svg file")
    add("--gpus", action="store_true", help="list which GPUs each library has code for")
    add_program(parser, "whose libraries --gpus lists too")
    add_json(parser)


def _show_gpus(sandbox: Sandbox, options: argparse.Namespace) -> None:
    from gpu_sandbox.cli import gpu_table
    from gpu_sandbox.vendors import interface
    from gpu_sandbox.verify.fleet import Judge

    judge = Judge(sandbox, read_program(options), interface.gpus(sandbox.runtime.name))
    (print_json if options.json else gpu_table.print_report)(gpu_table.describe(judge))


def run(options: argparse.Namespace) -> int:
    if options.picture and options.picture.suffix.lower() != ".svg":
        options.usage_error("the picture is SVG, so its name must end in .svg")
    wants_graph = options.why or options.picture
    if (options.gpus and wants_graph) or (options.program and not options.gpus):
        options.usage_error("--gpus goes with --program, and not with --why or --picture")
    sandbox = Sandbox(options.directory)
    if options.gpus:
        _show_gpus(sandbox, options)
        return 0
    loads = graph.build(sandbox)
    reasons = options.why and why.explain(sandbox, loads, why.find(sandbox, options.why))
    if options.picture:
        check_output(options.picture, options.directory)
        with atomic.new_file(options.picture) as stream:
            stream.write(picture.draw(sandbox, loads))
    if options.json:
        explained = reasons and {"files": [dataclasses.asdict(each) for each in reasons]}
        print_json(explained or _report(sandbox, loads))
    elif reasons:
        for reason in reasons:
            print(end="" if reason is reasons[0] else "\n")
            _print_reason(reason)
    else:
        _print_sizes(sandbox, _report(sandbox, loads))
        print()
        _print_tree(loads, sandbox.stand_ins)
        print(f"\nfrom the host: {', '.join(loads.host()) or 'nothing'}")
        if glibc := oldest_glibc(sandbox):
            print(f"oldest glibc: {glibc}")
    return 0
