#!/usr/bin/env python3
"""Writes docs/reference.md from the public .bzl files, through Bazel's starlark_doc_extract."""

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
PUBLIC_FILES = ("runtimes/*/extensions.bzl", "runtimes/*/defs.bzl", "rules/*.bzl")
HEAD = """\
<!-- Written by scripts/reference.py from the .bzl files. Edit those, and run it. -->
# Reference

Every rule also takes `name` and Bazel's common attributes.
"""

# A message of Bazel's stardoc_output.proto. Each field has a list of values.
Message = defaultdict[str, list[Any]]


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


def table(head: list[str], rows: list[list[str]]) -> str:
    cells = [[" ".join(cell.split()).replace("|", "\\|") for cell in row] for row in rows]
    return "".join(f"| {' | '.join(row)} |\n" for row in [head, ["---"] * len(head), *cells])


def describe(name: str, entry: Message, undocumented: list[str]) -> Iterator[str]:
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
            yield table([title, *columns], [[row[c] for c in ["name", *columns]] for row in rows])
    for returned in entry["return"]:
        yield f"Returns: {doc(name, returned)}\n"
    for tag in entry["tag_class"]:
        yield f"### {name}.{text(tag, 'tag_name')}\n"
        yield from describe(f"{name}.{text(tag, 'tag_name')}", tag, undocumented)


def render(names: dict[str, str], module: Message, undocumented: list[str]) -> str:
    """The page. Whatever has no doc is added to `undocumented`."""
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
    index, sections = [], []
    for name, label in sorted(names.items(), key=lambda item: item[0].lower()):
        kind, entry = entries[name]
        if name.isupper():
            value = text(entry["parameter"][0], "default_value")
            kind, summary, body = "constant", "", [f"With the default lock, it is `{value}`.\n"]
        else:
            body = list(describe(name, entry, undocumented))
            summary = re.split(r"(?<=\.)\s", body[0])[0]
        call = f"{name} = use_extension" if kind == "module extension" else "load"
        usage = f'```starlark\n{call}("@rules_gpu_sandbox{label}", "{name}")\n```\n'
        index.append([f"[`{name}`](#{name.lower()})", kind, summary])
        sections += [f"## {name}\n", usage, *body]
    return "\n".join([HEAD, table(["name", "kind", "summary"], index), *sections])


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
    page, path = render(names, module, undocumented), root / "docs/reference.md"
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
