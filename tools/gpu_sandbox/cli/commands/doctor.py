"""`gpu-sandbox doctor DIR`."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from gpu_sandbox.cli.common import parser_for, print_json
from gpu_sandbox.doctor import host as doctor_host
from gpu_sandbox.doctor import libraries as doctor
from gpu_sandbox.doctor.libraries import Finding
from gpu_sandbox.launch.locate import locate
from gpu_sandbox.spec.components import Runtime
from gpu_sandbox.vendors.cuda import driver


def _examine(root: Path, runtime: Runtime) -> dict[str, list[Finding]]:
    host = [*doctor_host.system(root), *doctor_host.devices(runtime)]
    variables = list(doctor_host.variables(root, runtime, os.environ))
    # What has been reported once should not fail every library too.
    broken = {finding.subject for finding in variables if finding.status == "error"}
    environ = {name: value for name, value in os.environ.items() if name not in broken}
    if runtime.name == "cuda":
        found = list(driver.check(root, environ))
        host += found
        if found[0].status == "error":
            environ["GPU_SANDBOX_DRIVER"] = "none"
    return {
        "host": host,
        "variables": variables,
        "tools": list(doctor.tools(root, runtime)),
        "libraries": list(doctor.libraries(root, runtime, environ)),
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


def main(argv: list[str]) -> int:
    """Exit with 1 if anything keeps the sandbox from working here."""
    parser = parser_for("doctor", report=True)
    parser.add_argument("directory", metavar="DIR", help="the sandbox")
    arguments = parser.parse_args(argv)
    root, runtime = locate(arguments.directory)
    sections = _examine(root, runtime)
    errors = [f.subject for findings in sections.values() for f in findings if f.status == "error"]
    if arguments.json:
        report = {title: list(map(dataclasses.asdict, each)) for title, each in sections.items()}
        print_json({"sandbox": str(root), "runtime": runtime.name, "ok": not errors, **report})
    else:
        _print(sections)
        print(f"To mend: {', '.join(errors)}." if errors else f"{root} works on this host.")
    return 1 if errors else 0
