"""Runs every check on a sandbox, applies the components' exceptions, and reports."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from gpu_sandbox.model.contents import Finding, Sandbox
from gpu_sandbox.spec.components import matches
from gpu_sandbox.verify import dlopens, files, links, loading

_VERSION = re.compile(r"(GLIBC|GLIBCXX|CXXABI)_(\d+(?:\.\d+)+)")


@dataclass(frozen=True)
class Excused(Finding):
    """A finding that the component data expects."""

    reason: str


@dataclass(frozen=True)
class Report:
    """`needs` has the oldest host that will do; `left_out` the features of absent components."""

    problems: list[Finding]
    exceptions: list[Excused]
    needs: dict[str, str]
    left_out: dict[str, str]
    files: int


def verify(
    sandbox: Sandbox,
    vendor_findings: Iterable[Finding],
    vendor_needs: Mapping[str, str],
    *,
    hashes: bool = False,
) -> Report:
    """Check `sandbox`, adding what its vendor's own checks found."""
    findings = [
        found for module in (files, links, dlopens, loading) for found in module.check(sandbox)
    ]
    findings += vendor_findings
    if hashes:
        findings += files.check_hashes(sandbox)

    problems, exceptions = [], []
    for finding in sorted(dict.fromkeys(findings), key=lambda each: (each.path, each.rule)):
        if reason := _excuse(sandbox, finding):
            exceptions.append(Excused(finding.rule, finding.path, finding.message, reason))
        else:
            problems.append(finding)

    optional = {each.path for each in exceptions if each.rule == "missing-library"}
    required = {each.name for each in files.required_components(sandbox)}
    left_out = {
        name: component.features
        for name, component in sandbox.runtime.components.items()
        if component.default and name not in required
    }
    if sandbox.manifest and not sandbox.manifest.has_tools:
        left_out["tools"] = "compiling with a ptxas of the sandbox's own; the host must have one"
    needs = _oldest_host(sandbox, optional) | dict(vendor_needs)
    return Report(problems, exceptions, needs, left_out, len(sandbox.files))


def _excuse(sandbox: Sandbox, finding: Finding) -> str | None:
    component = sandbox.component_of(finding.path)
    for each in component.exceptions if component else ():
        applies = each.version in ("", sandbox.major_version)
        if applies and finding.rule in each.rules and matches(finding.path, each.files):
            return each.reason
    return None


def _oldest_host(sandbox: Sandbox, optional: set[str]) -> dict[str, str]:
    newest: dict[str, tuple[int, ...]] = {}
    for path, binary in sandbox.binaries.items():
        for versions in () if path in optional else binary.facts.version_needs.values():
            # Packed relocations came with glibc 2.36, under a name with no number.
            for version in (v.replace("GLIBC_ABI_DT_RELR", "GLIBC_2.36") for v in versions):
                if found := _VERSION.fullmatch(version):
                    number = tuple(map(int, found[2].split(".")))
                    newest[found[1]] = max(number, newest.get(found[1], ()))
    text = {name: ".".join(map(str, number)) for name, number in newest.items()}
    cxx = ", ".join(f"{name}_{text[name]}" for name in ("GLIBCXX", "CXXABI") if name in text)
    return {name: need for name, need in (("glibc", text.get("GLIBC")), ("libstdc++", cxx)) if need}


def render(report: Report, subject: str) -> str:
    """The report as text."""
    lines = [f"{each.path}: {each.message} [{each.rule}]" for each in report.problems]
    reasons: dict[str, dict[str, None]] = {}
    for each in report.exceptions:
        reasons.setdefault(each.reason, {})[each.path] = None
    for reason, paths in reasons.items():
        lines += [f"Exception: {reason}", *(f"  {path}" for path in paths)]
    lines += [f"Left out: {name}, and with it {what}." for name, what in report.left_out.items()]
    if report.needs:
        lines += ["The host needs at least:", *(f"  {n:<10} {v}" for n, v in report.needs.items())]
    count = len(report.problems)
    verdict = f"{count} problem{'s' * (count != 1)}" if count else "complete"
    return "\n".join([*lines, f"{subject}: {verdict} ({report.files} files)", ""])
