#!/usr/bin/env python3
"""Writes docs/reference.md from its mark on. Bazel's starlark_doc_extract reads the rules."""

import argparse
import ast
import inspect
import re
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(ROOT), str(ROOT / "tools")]

from scripts.reference_tools import describe_commands, describe_runtimes, table  # noqa: E402

PUBLIC_FILES = ("runtimes/*/extensions.bzl", "runtimes/*/defs.bzl", "rules/*.bzl")
MARK = "<!-- scripts/reference.py writes the rest from the source. Edit that, and run it. -->\n"
_FEWEST_SHARED = 3  # So many rows that an earlier rule has too are not repeated.

# A message of Bazel's stardoc_output.proto. Each field has a list of values.
Message = defaultdict[str, list[Any]]
Rows = list[list[str]]


def public_names(root: Path) -> dict[str, str]:
    """Each public name, with the label of the file that exports it."""
    return {
        name: f"//{path.parent.relative_to(root)}:{path.name}"
        for pattern in PUBLIC_FILES
        for path in sorted(root.glob(pattern))
        if path.parent.name != "common"
        for name in re.findall(r"(?m)^(?:def |(?=\w+ = ))([A-Za-z]\w*)", path.read_text())
    }


def extract(root: Path, names: dict[str, str], folder: Path) -> str:
    """Bazel's text proto for `names`. It works on a copy, where every .bzl file is a target."""
    copy = folder / "checkout"
    shutil.copytree(
        root, copy, symlinks=True, ignore=shutil.ignore_patterns(".*_cache", ".venv", ".git")
    )
    for build in copy.rglob("BUILD.bazel"):
        build.write_text(
            build.read_text() + '\nexports_files(glob(["*.bzl"], allow_empty = True))\n'
        )
    lines = [f'load("{label}", _{name} = "{name}")' for name, label in names.items()]
    # The extractor passes over constants, but it gives the default value of a parameter.
    lines += [f"def {n}(value = _{n}): pass" if n.isupper() else f"{n} = _{n}" for n in names]
    (copy / "docs/public.bzl").write_text("\n".join(lines))

    def bazel(*words: str) -> str:
        command = [str(root / "bazelw"), f"--output_base={folder}/output", *words]
        done = subprocess.run(command, cwd=copy, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)
        return done.stdout

    build = copy / "docs/BUILD.bazel"
    try:
        build.write_text(
            f'load(":public.bzl", "{next(iter(names))}")\nfilegroup(name = "all_docs")'
        )
        loaded = bazel("query", "loadfiles(//docs:all_docs)").split()
        build.write_text(f'starlark_doc_extract(name = "api", src = "public.bzl", deps = {loaded})')
        bazel("build", "--nocheck_visibility", "//docs:api.textproto")
        return (copy / "bazel-bin/docs/api.textproto").read_text()
    finally:
        bazel("clean", "--expunge")


def parse(lines: Iterator[str]) -> Message:
    """A message from Bazel's text proto, which has one field a line."""
    message: Message = defaultdict(list)
    while (line := next(lines, "}").strip()) != "}":
        field, _, value = line.partition(" ")
        if value == "{":
            message[field].append(parse(lines))
        else:
            quoted = value.startswith('"')
            message[field[:-1]].append(ast.literal_eval("b" + value).decode() if quoted else value)
    return message


def text(message: Message, field: str) -> str:
    return "".join(message[field])


def rows_once(name: str, head: list[str], rows: Rows, earlier: dict[str, Rows]) -> Iterator[str]:
    """A table, less the rows that the most alike of the `earlier` tables has."""
    shared = {other: [row for row in rows if row in earlier[other]] for other in earlier}
    other = max(shared, key=lambda each: len(shared[each]), default="")
    if len(shared.get(other, ())) >= _FEWEST_SHARED:
        yield f"As for `{other}`: {', '.join(row[0] for row in shared[other])}.\n"
        rows = [row for row in rows if row not in shared[other]]
    earlier[name] = rows
    if rows:
        yield table(head, rows)


def describe(
    name: str, entry: Message, undocumented: list[str], earlier: dict[str, Rows]
) -> Iterator[str]:
    """The paragraphs about a rule, macro, provider, extension or tag."""

    def doc(subject: str, message: Message) -> str:
        if not text(message, "doc_string").strip():
            undocumented.append(subject)
        return inspect.cleandoc(text(message, "doc_string"))

    def row(member: Message) -> dict[str, str]:
        key, default = text(member, "name"), text(member, "default_value")
        return {
            "name": f"`{'**kwargs' if key == 'kwargs' else key}`",
            "type": text(member, "type").lower().replace("_", " ").replace("name", "string"),
            "default": "required" if member["mandatory"] else default and f"`{default}`",
            "meaning": doc(f"{name}.{key}", member),
        }

    yield doc(name, entry) + "\n"
    if entry["rule_name"]:
        del entry["attribute"][0]  # Every rule has `name`.
    for field, title, columns in [
        ("attribute", "attribute", ["type", "default", "meaning"]),
        ("parameter", "parameter", ["default", "meaning"]),
        ("field_info", "field", ["meaning"]),
    ]:
        if rows := sorted(map(row, entry[field]), key=lambda row: row["default"] != "required"):
            cells = [[row[c] for c in ["name", *columns]] for row in rows]
            yield from rows_once(name, [title, *columns], cells, earlier)
    for returned in entry["return"]:
        yield f"Returns: {doc(name, returned)}\n"
    for tag in entry["tag_class"]:
        yield f"#### {name}.{text(tag, 'tag_name')}\n"
        yield from describe(f"{name}.{text(tag, 'tag_name')}", tag, undocumented, earlier)


def render(names: dict[str, str], module: Message, undocumented: list[str]) -> str:
    """The part about Bazel. Whatever has no doc is added to `undocumented`."""
    entries = {
        text(entry, key): (kind, entry)
        for kind, field, key in [
            ("rule", "rule_info", "rule_name"),
            ("repository rule", "repository_rule_info", "rule_name"),
            ("macro", "func_info", "function_name"),
            ("provider", "provider_info", "provider_name"),
            ("module extension", "module_extension_info", "extension_name"),
        ]
        for entry in module[field]
    }
    earlier: dict[str, Rows] = {}
    ordered = sorted(names, key=str.lower)
    index = ", ".join(f"[`{name}`](#{name.lower()})" for name in ordered)
    about = "Files are in `@rules_gpu_sandbox`. Every rule also takes Bazel's common attributes."
    sections = ["## Rules\n", f"{about}\n", f"{index}\n"]
    for name in ordered:
        kind, entry = entries[name]
        if name.isupper():
            value = text(entry["parameter"][0], "default_value")
            kind, body = "constant", [f"With the default lock, it is `{value}`.\n"]
        else:
            body = list(describe(name, entry, undocumented, earlier))
        sections += [f"### {name}\n", f"A {kind} of `{names[name]}`. {body[0]}", *body[1:]]
    return "\n".join(sections)


def main() -> int:
    """Write or check the page. Either fails if something public has no doc."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing; fail if it is stale")
    parser.add_argument("--root", type=Path, default=ROOT, help="the checkout")
    options = parser.parse_args()
    root, undocumented = options.root.resolve(), list[str]()
    names = public_names(root)
    with tempfile.TemporaryDirectory() as folder:
        module = parse(iter(extract(root, names, Path(folder)).splitlines()))
    path = root / "docs/reference.md"
    parts = [path.read_text().partition(MARK)[0] + MARK, *describe_commands(undocumented)]
    page = "\n".join([*parts, *describe_runtimes(), render(names, module, undocumented)])
    problems = [f"{name} has no doc." for name in undocumented]
    if not options.check:
        path.write_text(page)
    elif path.read_text() != page:
        problems.append("docs/reference.md is stale. Run scripts/reference.py.")
    for problem in problems:
        print(problem, file=sys.stderr)
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(main())
