"""The part of the reference that no script writes has every variable, field and flag."""

import dataclasses
import re

import pytest

from gpu_sandbox.model import manifest
from gpu_sandbox.packages import deb_lock, lock
from gpu_sandbox.verify.report import Report
from tests.support import ROOT, run

PAGE = (ROOT / "docs/reference.md").read_text().partition("<!--")[0]
PRIVATE = {
    f"GPU_SANDBOX_{name}" for name in ("LOCKED", "REQUEST", "RESTARTED", "SYNCING", "TRACING")
}
RECORDS = {
    "a CUDA lock": (lock.Lock, lock.Package, lock.LockedFile),
    "a Debian lock": (deb_lock.Lock, deb_lock.Package),
    "`manifest.json`": (
        manifest.Manifest,
        manifest.ComponentEntry,
        manifest.FileEntry,
        manifest.Origin,
    ),
    "`verify --json`": (Report,),
}


def found(pattern, *folders):
    text = run("git", "grep", "-hoP", pattern, *folders, cwd=ROOT).stdout
    return set(text.split())


def test_variables():
    names = found(r'(?<=")GPU_SANDBOX_[A-Z]+(?=")', "tools", "runtimes", "rules")
    assert names - PRIVATE == set(re.findall(r"(?m)^\| `(GPU_SANDBOX_\w+)`", PAGE))


@pytest.mark.parametrize("file", RECORDS)
def test_fields(file):
    [row] = (line for line in PAGE.splitlines() if line.startswith(f"| {file} |"))
    fields = {field.name for record in RECORDS[file] for field in dataclasses.fields(record)}
    assert fields <= set(re.findall(r"`(\w+)`", row))


@pytest.mark.parametrize("runtime", ["cuda", "rocm"])
def test_bazels_flags(runtime):
    folder = ROOT / "runtimes" / runtime
    text = "".join(path.read_text() for path in (folder / "BUILD.bazel", *folder.rglob("*.bzl")))
    names = re.findall(r'name = "(\w+)",\s+build_setting_default', text)
    assert names and all(f"`{runtime}:{name}`" in PAGE for name in names)
