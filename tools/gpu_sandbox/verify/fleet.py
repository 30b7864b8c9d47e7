"""Gives each GPU of a fleet its verdict. docs/checking.md has the rules and their reasons."""

import dataclasses
import functools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.model.gpu_code import Code, DriverLevel, Gpu, GpuRules, Unit, Use
from gpu_sandbox.model.sandbox import Finding, Note, Sandbox
from gpu_sandbox.program.reader import Program
from gpu_sandbox.verify import gpu_owners
from gpu_sandbox.verify.gpu_owners import RULE, Owner
from gpu_sandbox.verify.links import first_few

Outcome = Literal["native", "compiled", "fails"]
WORDS = {
    "native": "runs natively",
    "compiled": "runs after a slow compile by the driver",
    "fails": "cannot run",
}
_MAX_TEXT = 10_000
_LEAST_SHARE_OF_PTX = 0.1  # PyTorch has it in 2 sources of 480, which serve nobody.


class Fleet(NamedTuple):
    """With no `driver`, any that is new enough is assumed."""

    gpus: Sequence[Gpu]
    driver: DriverLevel | None = None


@dataclass(frozen=True)
class Verdict:
    """`oldest_driver` is empty where no driver helps, or where any will do."""

    gpu: str
    target: str
    outcome: Outcome
    oldest_driver: str

    def __str__(self) -> str:
        needs = f"; the oldest driver is {self.oldest_driver}" * bool(self.oldest_driver)
        return f"GPU {self.gpu}: {WORDS[self.outcome]}{needs}"


def named(rules: GpuRules, gpus: Sequence[str], driver: str | None) -> Fleet:
    """The fleet of a user's lists. A model's name may have spaces in it."""
    if sum(map(len, gpus)) > _MAX_TEXT:
        cause = f"is longer than the limit of {_MAX_TEXT:,} characters"
        raise GpuSandboxError("the list of GPUs", cause, "Name each kind of GPU once.")
    items = [item.strip() for text in gpus for item in re.split("[,;\n]", text) if item.strip()]
    if gpus and not items:
        raise GpuSandboxError("the list of GPUs", "is empty", rules.how_to_name_gpus())
    found = [gpu for item in items for gpu in _gpus_in(rules, item)]
    return Fleet([*dict.fromkeys(found)], None if driver is None else rules.parse_driver(driver))


def _gpus_in(rules: GpuRules, item: str) -> list[Gpu]:
    words = item.split()
    each = [gpu for word in words if (gpu := rules.parse_gpu(word))]
    if len(each) == len(words):
        return each
    whole = rules.parse_gpu(" ".join(words))
    if not whole or len(each) > 1:
        remedy = f"{rules.how_to_name_gpus()} Put commas between GPUs."
        raise GpuSandboxError(f"GPU {item!r}", "is not known", remedy)
    return [whole]


def _whose(owner: Owner) -> str:
    """How a message about one of its files starts."""
    return f"is part of {owner.name}, which " if owner.name else ""


class Judge:
    """The GPU code of a sandbox and a program, read once."""

    def __init__(self, sandbox: Sandbox, program: Program | None, rules: GpuRules) -> None:
        self.sandbox, self.rules = sandbox, rules
        self.owners = gpu_owners.read(sandbox, program, rules)
        self._breadth = functools.cache(self._generations)
        self._deciding = functools.cache(lambda gpu: [*self._narrowed(gpu)])

    def check(self, fleet: Fleet) -> tuple[list[Verdict], list[Finding]]:
        """Each GPU's verdict, and all that was found."""
        results = [self.judge(gpu, fleet.driver) for gpu in fleet.gpus]
        findings = [each for _, found in results for each in found]
        level = fleet.driver and self.rules.raised(self.sandbox, None, fleet.driver)
        if not fleet.gpus:
            findings += self._driver(None, fleet.driver, level)
        return [verdict for verdict, _ in results], [*dict.fromkeys([*self.damage(), *findings])]

    def damage(self) -> Iterator[Finding]:
        """The files whose code could not all be read."""
        for path, code in (item for owner in self.owners for item in owner.files.items()):
            if code.damage:
                message = f"has GPU code that cannot be read: {code.damage}."
                yield Finding("damaged-gpu-code", path, f"{message} Fetch or build it again.")

    def judge(
        self, gpu: Gpu, driver: DriverLevel | None, *, is_in_use: bool = False
    ) -> tuple[Verdict, list[Finding]]:
        """`is_in_use` says that programs get this very driver, whatever the sandbox holds."""
        level = driver if is_in_use or not driver else self.rules.raised(self.sandbox, gpu, driver)
        findings = [*self.rules.check(self.sandbox, gpu, level), *self._driver(gpu, driver, level)]
        # No other version of a component would help where the runtime itself has dropped the GPU.
        is_dropped, slow = any(each.rule == RULE for each in findings), []
        for owner in self._deciding(gpu):
            if is_dropped and owner.kind == "component":
                continue
            outcome = self.outcome(owner.files.values(), gpu, level)
            if outcome == "fails":
                findings.append(self._failure(owner, gpu, level))
            else:
                findings += self._gaps(owner, gpu, level)
            if outcome == "compiled" and not owner.excuse:
                slow.append(owner)
        findings += (self._slow(owner, gpu) for owner in slow)
        fails = not all(isinstance(each, Note) for each in findings) or any(self.damage())
        oldest = self.rules.driver_name(self.oldest_driver(gpu) or ())
        outcome = "fails" if fails else "compiled" if slow else "native"
        return Verdict(str(gpu), gpu.target, outcome, oldest), findings

    def outcome(self, files: Iterable[Code], gpu: Gpu, level: DriverLevel | None = None) -> Outcome:
        """How `gpu` runs files that are judged together."""
        uses = self._uses(files, gpu)
        if uses is None:
            return "native"
        kinds = {use.is_native for use in uses if not level or use.needs <= level}
        return "native" if True in kinds else "compiled" if kinds else "fails"

    def oldest_driver(self, gpu: Gpu) -> DriverLevel | None:
        """None if no driver makes it run."""
        if not all(isinstance(each, Note) for each in self.rules.check(self.sandbox, gpu, None)):
            return None
        levels = [self.rules.floor(self.sandbox, gpu)]
        for owner in self._deciding(gpu):
            if not owner.excuse and (uses := self._uses(owner.files.values(), gpu)) is not None:
                if not uses:
                    return None
                levels.append(min(use.needs for use in uses))
        return max(levels)

    def _narrowed(self, gpu: Gpu) -> Iterator[Owner]:
        """Where most of a component's general libraries leave `gpu` out, those decide.

        cuDNN has dropped Volta, and one of its libraries still has kernels for it.
        """
        for owner in self.owners:
            general = {
                path: code
                for path, code in owner.files.items()
                if owner.kind == "component" and path in self.sandbox.binaries
                if any(self._breadth(unit)[0] > 1 for unit in code.units)
            }
            lacking = {path: code for path, code in general.items() if not self._uses([code], gpu)}
            is_most = len(lacking) > len(general) / 2
            yield dataclasses.replace(owner, files=lacking) if is_most else owner

    def _generations(self, unit: Unit) -> tuple[int, bool]:
        found = {self.rules.generation(image) for image in unit.images if unit.has_kernels}
        count = len(found - {"", "later"})
        return count, count < 2 and "later" in found

    def _uses(self, files: Iterable[Code], gpu: Gpu) -> set[Use] | None:
        """The ways to run the units that serve the most generations; None if there is no code.

        Those are the general ones. Where they leave `gpu` out, code of its own elsewhere counts.
        """
        units = Counter[Unit]()
        for code in files:
            units.update({unit: n for unit, n in code.units.items() if any(self._breadth(unit))})
        if not units:
            return None
        widest = max(map(self._breadth, units))
        general = [unit for unit in units if self._breadth(unit) == widest]
        ways = self._ways(general, gpu)
        served = sum(units[unit] for unit in general if self._ways([unit], gpu))
        if served < sum(units[unit] for unit in general) * _LEAST_SHARE_OF_PTX:
            ways = {use for use in ways if use.is_native}
        return ways or {use for use in self._ways(units, gpu) if use.is_native}

    def _ways(self, units: Iterable[Unit], gpu: Gpu) -> set[Use]:
        images = {image for unit in units for image in unit.images}
        return {use for image in images if (use := self.rules.use(image, gpu))}

    def _main_file(self, owner: Owner) -> str:
        def weight(path: str) -> tuple[tuple[int, bool], int]:
            code = owner.files[path]
            return max(map(self._breadth, code.units), default=(0, False)), code.sizes.total()

        return max(owner.files, key=weight)

    def _driver(
        self, gpu: Gpu | None, driver: DriverLevel | None, level: DriverLevel | None
    ) -> Iterator[Finding]:
        if not (driver and level):
            return
        name, floor = self.rules.driver_name, self.rules.floor(self.sandbox, gpu)
        theirs = f"is for {self.rules.level_name(driver)}"
        yield from self.rules.check(self.sandbox, None, level)
        if level < floor:
            for_gpu = floor > self.rules.floor(self.sandbox, None)
            what, remedy = (gpu, "") if for_gpu else ("the sandbox", ", or lock an older CUDA")
            message = f"{theirs}, too old for {what}. Use {name(floor)} or later{remedy}."
            yield Finding("driver", "driver", message)
        elif level > driver:
            message = f"{theirs}, and gives way to the sandbox's cuda_compat, {name(level)}"
            yield Note("driver", "driver", f"{message}, which works on data centre GPUs alone.")

    def _failure(self, owner: Owner, gpu: Gpu, level: DriverLevel | None) -> Finding:
        path, uses = self._main_file(owner), self._uses(owner.files.values(), gpu)
        if uses and level:
            use, name = min(uses, key=lambda use: use.needs), self.rules.driver_name
            what = "code that is compressed in a way" if use.is_native else "only PTX"
            driver = f"a driver for {self.rules.level_name(level)}"
            cause = f"{_whose(owner)}has for {gpu} {what} that {driver} cannot load."
            remedy = f"Use a driver {name(use.needs)} or later."
            remedy += "" if use.is_native else f" Or else: {self._remedy(owner, gpu)}"
        else:
            codes = owner.files.values()
            units = (unit for code in codes for unit in code.units if any(self._breadth(unit)))
            built = {image.target for unit in units for image in unit.images}
            targets = first_few(sorted(built, key=lambda name: (-ord(name[0]), len(name), name)))
            cause = f"{_whose(owner)}has no code for {gpu}, only for {targets}."
            remedy = self._remedy(owner, gpu)
        if owner.excuse:
            return Note(RULE, path, f"{cause} {owner.excuse}")
        return Finding(RULE, path, f"{cause} {remedy}")

    def _remedy(self, owner: Owner, gpu: Gpu) -> str:
        name = owner.name.partition(" ")[0]
        if owner.kind == "package":
            return f"Install a build of {name} that has code for {gpu.target}."
        if owner.kind == "component":
            return self.rules.how_to_get(name, gpu)
        return self.rules.how_to_build(gpu)

    def _slow(self, owner: Owner, gpu: Gpu) -> Note:
        cause = f"is compiled for {gpu} by the driver, at its first use on each machine."
        message = f"{_whose(owner)}{cause} {self._remedy(owner, gpu)}"
        return Note("slow-start", self._main_file(owner), message)

    def _gaps(self, owner: Owner, gpu: Gpu, level: DriverLevel | None) -> Iterator[Note]:
        """What fails only if the program uses it on `gpu`. A vendor's library knows not to."""
        if owner.kind == "component":
            return
        lacking = [
            p for p, code in owner.files.items() if self.outcome([code], gpu, level) == "fails"
        ]
        if lacking:
            more = f" (like {len(lacking) - 1} more files beside it)" * (len(lacking) > 1)
            yield Note(RULE, lacking[0], f"cannot run on {gpu}{more}, should the program use it.")
        for path, code in owner.files.items() if owner.kind == "own" and not lacking else ():
            units = [unit for unit in code.units.elements() if any(self._breadth(unit))]
            if count := sum(not self._ways([unit], gpu) for unit in units):
                message = f"has no code for {gpu} in {count} of its {len(units)} sources"
                remedy = self.rules.how_to_build(gpu)
                yield Note(RULE, path, f"{message}, whose kernels fail if launched. {remedy}")
