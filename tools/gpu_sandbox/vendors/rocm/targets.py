"""AMD GPU targets such as `gfx90a:xnack-`, and which code runs on which GPU."""

import fnmatch
import re
from collections.abc import Iterable
from dataclasses import dataclass

from gpu_sandbox.base.errors import GpuSandboxError

_FEATURES = ("sramecc", "xnack")
# Clang joins features with a colon, Tensile's file names with a hyphen, old triples with `+`.
_TARGET = re.compile(
    r"(?:amdgcn-amd-amdhsa-+)?"
    r"(?P<processor>gfx\d{1,2}(?:-\d)?-generic|gfx\d{1,2}[0-9a-f]{2})"
    r"(?P<features>(?:[:-](?:sramecc|xnack)[+-])*)",
    re.ASCII,
)
# The GPUs that run each generic target's code, from LLVM's AMDGPU user guide, as fnmatch patterns.
_GENERIC = {
    "gfx9-generic": "gfx90[02469c]",
    "gfx9-4-generic": "gfx9[45]?",
    "gfx10-1-generic": "gfx101?",
    "gfx10-3-generic": "gfx103?",
    "gfx11-generic": "gfx11[05]?",
    "gfx11-7-generic": "gfx117?",
    "gfx12-generic": "gfx120?",
    "gfx12-5-generic": "gfx125?",
    "gfx13-generic": "gfx131?",
}


@dataclass(frozen=True)
class Target:
    """A processor, with the features that are fixed on (True) or off; None means either."""

    processor: str
    sramecc: bool | None = None
    xnack: bool | None = None

    def __str__(self) -> str:
        settings = zip(_FEATURES, (self.sramecc, self.xnack), strict=True)
        return self.processor + "".join(
            f":{name}{'+' if on else '-'}" for name, on in settings if on is not None
        )

    def runs_on(self, gpu: "Target") -> bool:
        """Whether code built for this target runs on `gpu`, in some mode that `gpu` allows."""
        modes = ((self.sramecc, gpu.sramecc), (self.xnack, gpu.xnack))
        return covers(self.processor, gpu.processor) and all(
            None in pair or pair[0] == pair[1] for pair in modes
        )


def covers(built_for: str, processor: str) -> bool:
    """Whether `built_for` is `processor` or a generic target that includes it."""
    return built_for == processor or fnmatch.fnmatchcase(processor, gpu_pattern(built_for))


def gpu_pattern(built_for: str) -> str:
    """An fnmatch pattern for the GPUs that run code built for a processor or a generic target."""
    return _GENERIC.get(built_for, built_for)


def recognise(text: str) -> Target | None:
    """The target that `text` spells, if it spells one."""
    match = _TARGET.fullmatch(text.lower())
    if not match:
        return None
    features: dict[str, bool] = {}
    for name, sign in re.findall(r"([a-z]+)([+-])", match["features"]):
        if features.setdefault(name, sign == "+") != (sign == "+"):
            return None
    return Target(match["processor"], **features)


def parse_list(texts: Iterable[str]) -> tuple[Target, ...]:
    """The targets in lists such as `gfx90a,gfx1100` or CMake's `a;b`. Empty stands for all."""
    words = [word for text in texts for word in re.findall(r"[^\s,;]+", text)]
    targets = [_parse(word) for word in words if word.lower() != "all"]
    return () if len(targets) < len(words) else tuple(sorted(set(targets), key=str))


def _parse(word: str) -> Target:
    if target := recognise(word):
        return target
    raise GpuSandboxError(
        repr(word),
        "is not a GPU target",
        "Write it as rocminfo does, such as gfx1100, gfx90a:xnack- or gfx942:sramecc+:xnack-.",
    )


def names(targets: Iterable[Target]) -> list[str]:
    """The spellings of `targets`, oldest generation first."""
    ordered = sorted(set(targets), key=lambda target: (len(target.processor), str(target)))
    return [str(target) for target in ordered]
