"""Runs every check on a sandbox, applies the components' exceptions, and reports."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from gpu_sandbox.base.printing import printable
from gpu_sandbox.model import manifest
from gpu_sandbox.model.needs import oldest_host
from gpu_sandbox.model.sandbox import Finding, Note, Sandbox
from gpu_sandbox.verify import dlopens, files, links, portability

if TYPE_CHECKING:
    from gpu_sandbox.verify.fleet import Verdict


@dataclass(frozen=True)
class Excused(Finding):
    """A finding that the component data expects."""

    reason: str


@dataclass(frozen=True)
class Report:
    """`needs` has the oldest host that will do; `left_out` what absent components are for."""

    problems: list[Finding]
    exceptions: list[Excused]
    needs: dict[str, str]
    left_out: dict[str, str]
    files: int
    notes: list[Finding]
    stand_ins: Sequence[str] = ()
    gpus: Sequence["Verdict"] = ()
    unknown: str = ""  # What the verdicts cannot take into account.


def verify(
    sandbox: Sandbox,
    more_findings: Iterable[Finding],
    vendor_needs: Mapping[str, str],
    *,
    hashes: bool = False,
) -> Report:
    """Check `sandbox`, adding what the checks of its vendor and of a program found."""
    modules = files, links, dlopens, portability
    findings = [each for module in modules for each in module.check(sandbox)]
    findings += [*files.check_manifest(sandbox, hashes=hashes), *more_findings]
    problems, exceptions, notes = [], [], list[Finding]()
    for finding in sorted(dict.fromkeys(findings), key=lambda each: (each.path, each.rule)):
        if isinstance(finding, Note):
            notes.append(finding)
        elif reason := sandbox.exemption(finding.rule, finding.path):
            exceptions.append(Excused(finding.rule, finding.path, finding.message, reason))
        else:
            problems.append(finding)
    needs = oldest_host(sandbox) | dict(vendor_needs)
    count = len(sandbox.files) + (sandbox.directory / manifest.NAME).exists()
    stand_ins = sandbox.manifest.stand_ins
    return Report(problems, exceptions, needs, _left_out(sandbox), count, notes, stand_ins)


def _left_out(sandbox: Sandbox) -> dict[str, str]:
    required = {each.name for each in files.required_components(sandbox)}
    left_out = {
        name: component.features
        for name, component in sandbox.runtime.components.items()
        if component.default and name not in required
    }
    if not sandbox.manifest.has_tools:
        left_out["tools"] = "compiling with the sandbox's own tools, so the host must have them"
    return left_out


def render(report: Report, subject: str) -> str:
    """The report as text."""
    lines = [f"{each.path}: {each.message} [{each.rule}]" for each in report.problems]
    reasons: dict[str, dict[str, None]] = {}
    for each in report.exceptions:
        reasons.setdefault(each.reason, {})[each.path] = None
    for reason, paths in reasons.items():
        lines += [f"Exception: {reason}", *(f"  {path}" for path in paths)]
    lines += [f"Note: {each.path}: {each.message}" for each in report.notes]
    if report.stand_ins:
        lines += ["Stand-ins, which stop a program that calls them:"]
        lines += [f"  {path}" for path in report.stand_ins]
    lines += [f"Left out: {name}, needed for {what}." for name, what in report.left_out.items()]
    if report.needs:
        lines += ["The host needs at least:", *(f"  {n:<10} {v}" for n, v in report.needs.items())]
    lines += [
        *map(str, report.gpus),
        *[f"Not known from files: {report.unknown}."] * bool(report.unknown),
    ]
    count = len(report.problems)
    verdict = f"{count} problem{'s' * (count != 1)}" if count else "complete"
    return "\n".join([*map(printable, lines), f"{subject}: {verdict} ({report.files} files)", ""])
