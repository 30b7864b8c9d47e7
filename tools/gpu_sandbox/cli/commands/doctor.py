"""Find out whether a sandbox works on this machine, and if not, why."""

import argparse
import dataclasses
import os
from collections.abc import Mapping, Sequence

from gpu_sandbox.cli.common import add_json, print_json
from gpu_sandbox.clients import diagnosis
from gpu_sandbox.doctor import host, libraries, tools
from gpu_sandbox.doctor.finding import Finding
from gpu_sandbox.launch.locate import locate
from gpu_sandbox.model.sandbox import Sandbox
from gpu_sandbox.vendors import interface


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("directory", metavar="DIR", help="the sandbox")
    add_json(parser)


def run(options: argparse.Namespace) -> int:
    """Exit with 1 if anything keeps the sandbox from working here."""
    root, runtime = locate(options.directory)
    sections = _examine(Sandbox(root, tolerant=True))
    errors = [f.subject for findings in sections.values() for f in findings if f.status == "error"]
    if options.json:
        report = {title: list(map(dataclasses.asdict, each)) for title, each in sections.items()}
        print_json({"sandbox": str(root), "runtime": runtime.name, "ok": not errors, **report})
    else:
        _print(sections)
        print(f"To fix: {', '.join(errors)}." if errors else f"{root} works on this host.")
    return 1 if errors else 0


def _examine(sandbox: Sandbox) -> dict[str, list[Finding]]:
    variables = [*host.variables(sandbox, os.environ), *diagnosis.variables(sandbox, os.environ)]
    # What has been reported once should not fail every library too.
    broken = {finding.subject for finding in variables if finding.status == "error"}
    environ = {name: value for name, value in os.environ.items() if name not in broken}
    if environ.get("GPU_SANDBOX_DRIVER") == "none":
        driver = [
            Finding("driver", "warning", "GPU_SANDBOX_DRIVER is none", "Unset it to use a GPU.")
        ]
    else:
        driver = list(interface.driver(sandbox.runtime.name).check(sandbox, environ))
    if any(finding.subject == "driver" and finding.status == "error" for finding in driver):
        environ["GPU_SANDBOX_DRIVER"] = "none"
    return {
        "host": [host.processor(sandbox), host.glibc(sandbox), *driver],
        "variables": variables,
        "tools": list(tools.check(sandbox, environ)),
        "libraries": list(libraries.check(sandbox, environ)),
    }


def _print(sections: Mapping[str, Sequence[Finding]]) -> None:
    for title, findings in sections.items():
        if findings:
            print(title.capitalize())
            width = max(len(finding.subject) for finding in findings)
            for finding in findings:
                print(f"  {finding.status:<8} {finding.subject:<{width}}  {finding.detail}")
                if finding.remedy:
                    print(f"  {'':<8} {'':<{width}}  {finding.remedy}")
            print()
