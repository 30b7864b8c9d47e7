#!/usr/bin/env python3
"""Writes docs/reference.md from the public .bzl files. With --check, fails if it is stale.

Stardoc needs modules that a checkout with no registry lacks. Declarations in Starlark are valid
Python, so this evaluates just the names it is asked for, with `rule`, `attr` and their like
standing in as recorders.
"""

import argparse
import ast
import builtins
import functools
import inspect
import json
import re
import sys
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
PAGE = "docs/reference.md"
MODULE = "@rules_gpu_sandbox"

# Each kind of attribute, with its name for readers and its default.
TYPES: dict[str, tuple[str, object]] = {
    "bool": ("boolean", False),
    "int": ("integer", 0),
    "label": ("label", None),
    "label_keyed_string_dict": ("dict of label to string", {}),
    "label_list": ("list of labels", []),
    "output": ("output label", None),
    "string": ("string", ""),
    "string_dict": ("dict of strings", {}),
    "string_list": ("list of strings", []),
    "string_list_dict": ("dict of lists of strings", {}),
}
DECLARERS = ("rule", "repository_rule", "module_extension", "tag_class", "provider")


@dataclass(frozen=True)
class Call:
    """A recorded call of one of Bazel's own functions."""

    function: str
    arguments: dict[str, Any]


def _record(function: str, *positional: object, **arguments: Any) -> Call:
    if function == "provider" and positional:
        arguments["doc"] = positional[0]
    return Call(function, arguments)


BAZEL = {
    **{name: functools.partial(_record, name) for name in DECLARERS},
    "attr": SimpleNamespace(**{kind: functools.partial(_record, kind) for kind in TYPES}),
    "Label": str,
    "struct": SimpleNamespace,
}


class Unknown(dict[str, Any]):
    """What Bazel or another module defines: a provider, a transition or its private attributes."""

    def __getattr__(self, name: str) -> "Unknown":
        return self

    def __call__(self, *positional: object, **arguments: object) -> "Unknown":
        return self

    def __add__(self, other: object) -> object:
        return other

    __radd__ = __add__


class Starlark(dict[str, Any]):
    """The globals of a .bzl file, each evaluated when it is first read."""

    def __init__(self, root: Path, path: Path) -> None:
        self.root, self.path = root, path
        self.tree = ast.parse(path.read_text(encoding="utf-8"), path)
        self.statements: dict[str, ast.stmt] = {}
        self.loads: dict[str, tuple[str, str]] = {}
        for node in self.tree.body:
            match node:
                case ast.FunctionDef(name=name) | ast.Assign(targets=[ast.Name(id=name)]):
                    self.statements[name] = node
                case ast.Expr(ast.Call(ast.Name("load"), arguments, keywords)):
                    label, *names = map(ast.literal_eval, arguments)
                    self.loads |= {each: (label, each) for each in names}
                    self.loads |= {str(k.arg): (label, ast.literal_eval(k.value)) for k in keywords}

    def __missing__(self, name: str) -> Any:
        if name in self.statements:
            exec(compile(ast.Module([self.statements[name]], []), self.path, "exec"), self)
            return self[name]
        if name not in self.loads:
            return BAZEL.get(name) or getattr(builtins, name, Unknown())
        label, original = self.loads[name]
        if label.startswith("@"):
            return Unknown()
        base = self.root if label.startswith("//") else self.path.parent
        return Starlark(self.root, base / label.replace(":", "/").lstrip("/"))[original]


class Page:
    """Collects the page's lines, and the name of everything that has no doc."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.undocumented: list[str] = []

    def doc(self, subject: str, text: str | None) -> str:
        """`text` without its indentation."""
        if not (text or "").strip():
            self.undocumented.append(subject)
        return inspect.cleandoc(text or "")

    def table(self, subject: str, head: list[str], rows: list[list[str]]) -> None:
        """Rows start with a name and end with its doc."""
        if rows:
            body = [[f"`{n}`", *cells, self.doc(f"{subject}.{n}", d)] for n, *cells, d in rows]
            self.lines += [*map(_row, [head, ["---"] * len(head), *body]), ""]

    def declaration(self, name: str, call: Call) -> None:
        """A rule, extension, tag or provider."""
        self.lines += [self.doc(name, call.arguments.get("doc")), ""]
        attributes = {k: v for k, v in call.arguments.get("attrs", {}).items() if k[0] != "_"}
        rows = [_attribute(key, attributes[key]) for key in sorted(attributes)]
        rows.sort(key=lambda row: row[2] != "required")
        self.table(name, ["attribute", "type", "default", "meaning"], rows)
        fields = call.arguments.get("fields", {})
        docs = fields if isinstance(fields, dict) else dict.fromkeys(fields, "")
        self.table(name, ["field", "meaning"], [[*pair] for pair in docs.items()])
        for tag, tag_class in call.arguments.get("tag_classes", {}).items():
            self.lines += [f"### {name}.{tag}", ""]
            self.declaration(f"{name}.{tag}", tag_class)

    def macro(self, name: str, function: Any) -> None:
        """A function, from the `Args:` of its docstring."""
        parts = re.split(r"^(Args|Returns):\n", inspect.getdoc(function) or "", flags=re.MULTILINE)
        sections = dict(zip(parts[1::2], parts[2::2], strict=True))
        entries = re.split(r"(?m)^\**(\w+): ", textwrap.dedent(sections.get("Args", "")))
        docs = dict(zip(entries[1::2], entries[2::2], strict=True))
        self.lines += [self.doc(name, parts[0]), ""]
        rows = []
        for key, parameter in inspect.signature(function).parameters.items():
            if parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
                rows.append([str(parameter), "", docs.get(key, "")])
            else:
                required = parameter.default is parameter.empty
                default = "required" if required else _code(parameter.default)
                rows.append([key, default, docs.get(key, "")])
        self.table(name, ["parameter", "default", "meaning"], rows)
        if "Returns" in sections:
            self.lines += [f"Returns: {' '.join(sections['Returns'].split())}", ""]


def _row(cells: list[str]) -> str:
    return "| " + " | ".join(" ".join(c.split()).replace("|", "\\|") for c in cells) + " |"


def _code(value: object) -> str:
    return f"`{value if value is None or isinstance(value, bool) else json.dumps(value)}`"


def _attribute(name: str, call: Call) -> list[str]:
    kind, default = TYPES[call.function]
    given = call.arguments
    if values := [value for value in given.get("values", []) if value != ""]:
        kind = " or ".join(map(_code, values))
    shown = "required" if given.get("mandatory") else _code(given.get("default", default))
    return [name, kind, shown, given.get("doc", "")]


def _exports(root: Path) -> Iterator[tuple[str, str, Any]]:
    """The label, name and value of everything public."""
    runtimes = sorted(path.parent for path in root.glob("runtimes/*/components.bzl"))
    paths = [folder / name for folder in runtimes for name in ("extensions.bzl", "defs.bzl")]
    for path in [*filter(Path.exists, paths), *sorted(root.glob("rules/*.bzl"))]:
        file = Starlark(root, path)
        label = f"{MODULE}//{path.parent.relative_to(root)}:{path.name}"
        yield from ((label, name, file[name]) for name in file.statements if name[0] != "_")


def render(root: Path) -> tuple[str, list[str]]:
    """The page for the checkout at `root`, and what lacks a doc."""
    page, index = Page(), []
    for label, name, value in _exports(root):
        kind = "macro" if inspect.isfunction(value) else "constant"
        kind = value.function.replace("_", " ") if isinstance(value, Call) else kind
        usage = f'load("{label}", "{name}")'
        if kind == "module extension":
            usage = f'{name} = use_extension("{label}", "{name}")'
        page.lines += [f"## {name}", "", "```starlark", usage, "```", ""]
        start = len(page.lines)
        if isinstance(value, Call):
            page.declaration(name, value)
        elif kind == "macro":
            page.macro(name, value)
        else:
            page.lines += [f"The value is {_code(value)}.", ""]
        summary = "" if kind == "constant" else re.split(r"(?<=\.)\s", page.lines[start])[0]
        index.append(_row([f"[`{name}`](#{name.lower()})", kind, summary]))
    head = [
        "<!-- Written by scripts/reference.py from the .bzl files. Edit those, and run it. -->",
        "# Reference",
        "",
        "Every rule also takes `name` and Bazel's common attributes.",
        "",
        _row(["name", "kind", "summary"]),
        _row(["---"] * 3),
    ]
    return "\n".join([*head, *index, "", *page.lines]), page.undocumented


def main() -> int:
    """Write or check the page. Either fails if something public has no doc."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing")
    parser.add_argument("--root", type=Path, default=ROOT, help="the checkout")
    options = parser.parse_args()
    text, undocumented = render(options.root)
    problems = [f"{name} has no doc." for name in undocumented]
    path = options.root / PAGE
    if not options.check:
        path.write_text(text, encoding="utf-8")
    elif not path.exists() or path.read_text(encoding="utf-8") != text:
        problems.append(f"{PAGE} is stale. Run scripts/reference.py.")
    for problem in problems:
        print(problem, file=sys.stderr)
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(main())
