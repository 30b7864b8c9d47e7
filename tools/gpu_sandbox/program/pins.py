"""What a Python package requires of other wheels, and whether a sandbox's versions meet that.

Every sandbox carries a copy for the check at a program's start, where `packaging` may be absent.
So this reads only plain numbers, as NVIDIA's versions are, and lets any other requirement pass.
"""

import json
import operator
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

SYNCED_FOLDER = "gpu-sandbox"  # Where `sync` puts the sandbox of an environment.
TOOLKIT = "cuda-toolkit"  # Holds no files, and pins the wheels of one release behind extras.
JAX_PLUGIN = re.compile("jax-.*-pjrt")
_REQUIREMENT = re.compile(r"([\w.-]+)\s*(?:\[(.*?)])?\s*\(?([^;)]*)\)?\s*;?(.*)")
_COMPARE = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}


class Metadata(NamedTuple):
    """An installed package. `folder` is its .dist-info, and `requires` has its Requires-Dist."""

    name: str
    version: str
    requires: tuple[str, ...] = ()
    folder: str = ""


class Pin(NamedTuple):
    """A requirement that holds on Linux. `package` is the name and version of its owner."""

    package: str
    wheel: str
    extras: tuple[str, ...]
    specifier: str


def normal_name(name: str) -> str:
    """A package's name as indexes spell it."""
    return re.sub("[-_.]+", "-", name).lower()


def read_metadata(folder: str) -> Metadata:
    """The package of a .dist-info folder."""
    with open(os.path.join(folder, "METADATA"), encoding="utf-8-sig", errors="replace") as stream:
        head = stream.read(1 << 24).partition("\n\n")[0]
    name, _, version = os.path.basename(folder).removesuffix(".dist-info").rpartition("-")
    requires = re.findall(r"^Requires-Dist: *(.*)", head, re.M | re.I)
    return Metadata(normal_name(name), version, tuple(requires), folder)


def pins_of(
    package: Metadata, find: Callable[[str], Metadata | None], extra: str = ""
) -> Iterator[Pin]:
    """Its requirements with `extra`, and those behind the extras that it asks of other packages."""
    pending, seen = [(package, ""), (package, extra)], set()
    while pending:
        owner, wanted = pending.pop()
        if (owner.name, wanted) in seen:
            continue
        seen.add((owner.name, wanted))
        for found in filter(None, map(_REQUIREMENT.match, owner.requires)):
            extras = [*map(normal_name, re.findall(r"""extra\s*==\s*['"](.*?)['"]""", found[4]))]
            is_elsewhere = re.search(r"""==\s*['"](win|darwin)""", found[4], re.I)
            if wanted not in (extras or [""]) or (is_elsewhere and "inux" not in found[4]):
                continue
            asked = tuple(map(normal_name, (found[2] or "").replace(",", " ").split()))
            wheel, specifier = normal_name(found[1]), found[3].replace(" ", "")
            yield Pin(f"{package.name} {package.version}", wheel, asked, specifier)
            if asked and (other := find(wheel)):
                pending += [(other, each) for each in asked]


def allows(specifier: str, version: str) -> bool:
    """Whether `version` meets a specifier such as `>=9.1,<10`."""

    def numbers(text: str) -> list[int]:
        return [*map(int, text.split(".")), 0, 0, 0, 0, 0, 0][:6]

    if not re.fullmatch(r"\d{1,9}(\.\d{1,9})*", version):
        return True
    have = numbers(version)
    for clause in specifier.split(","):
        if not (found := re.fullmatch(r"(==|!=|~=|[<>]=?)(\d{1,9}(?:\.\d{1,9})*)(\.\*)?", clause)):
            continue
        sign, wanted, given = found[1], numbers(found[2]), found[2].count(".") + 1
        shared = given - 1 if sign == "~=" else given if found[3] else len(wanted)
        is_same = have[:shared] == wanted[:shared]
        outcomes = {"==": is_same, "!=": not is_same, "~=": is_same and have >= wanted}
        if not (outcomes[sign] if sign in outcomes else _COMPARE[sign](have, wanted)):
            return False
    return True


def versions_of(release: str, wheels: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Each wheel's version, and as the toolkit's the `release` of CUDA, if its runtime is there."""
    versions = dict(wheels)
    return versions | ({TOOLKIT: release} if any("cuda-runtime" in n for n in versions) else {})


def broken(pins: Iterable[Pin], versions: Mapping[str, str]) -> list[Pin]:
    """The pins that `versions` break. A package may pin one wheel once for each platform."""
    by_wheel: dict[tuple[str, str], list[Pin]] = {}
    for pin in pins:
        if pin.wheel in versions:
            by_wheel.setdefault((pin.package, pin.wheel), []).append(pin)

    def is_met(pin: Pin) -> bool:
        patches = [f".{patch}" for patch in range(10)] if pin.wheel == TOOLKIT else [""]
        return any(allows(pin.specifier, versions[pin.wheel] + patch) for patch in patches)

    unmet = (each[0] for each in by_wheel.values() if not any(map(is_met, each)))
    return sorted(unmet, key=lambda pin: (pin.package, pin.wheel))


def describe(pin: Pin, versions: Mapping[str, str], holder: str) -> str:
    """The sentence about a broken pin."""
    return (
        f"{pin.package}: needs {pin.wheel}{pin.specifier}, but {holder} has {versions[pin.wheel]}"
    )


def cure(root: str, program: str) -> str:
    """The sentence with the command that makes the sandbox at `root` fit the program."""
    from shlex import quote

    if os.path.realpath(root) == os.path.realpath(os.path.join(program, SYNCED_FOLDER)):
        return f"Run `gpu-sandbox sync {quote(program)}`."
    return f"Run `gpu-sandbox assemble --program {quote(program)} --out {quote(root)}`."


def mismatches(folder: str, root: str, program: str) -> str:
    """The lines to stop with, if the sandbox at `root` breaks a pin of the package in `folder`."""
    with open(os.path.join(root, "manifest.json"), "rb") as stream:
        manifest = json.load(stream)
    wheels = [each for part in manifest["components"].values() for each in part.get("packages", ())]
    # `clients/jax_version.py` judges the plugin: an older JAX can use it, and the CPU needs none.
    wheels = [each for each in wheels if not JAX_PLUGIN.fullmatch(each["name"])]
    unchosen = [(each["name"], each["version"]) for each in wheels if not each.get("pinned")]
    versions = versions_of(manifest["runtime_version"], unchosen)
    site = os.path.dirname(folder)

    def find(name: str) -> Metadata | None:
        folders = (each for each in os.listdir(site) if each.endswith(".dist-info"))
        found = (each for each in folders if normal_name(each.rpartition("-")[0]) == name)
        return next((read_metadata(os.path.join(site, each)) for each in found), None)

    unmet = broken(pins_of(read_metadata(folder), find), versions)
    lines = (f"{describe(pin, versions, root)}. {cure(root, program)}" for pin in unmet)
    return "\n".join(f"gpu-sandbox: {line}" for line in lines)
