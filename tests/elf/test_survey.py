"""scripts/edit_all_elf.py tells a sound editor from one that breaks files."""

import os
import sys

from tests.elf.kit import PATCHELF
from tests.support import ROOT, run


def survey(folder, patchelf):
    script, env = (
        ROOT / "scripts/edit_all_elf.py",
        {**os.environ, "PYTHONPATH": str(ROOT / "tools")},
    )
    return run(sys.executable, script, "--strip", "--patchelf", patchelf, folder, env=env).stdout


def test_sound_edits_resolve_as_before(built):
    report = survey(built, PATCHELF)
    for editor in ("gpu-sandbox", "gpu-sandbox, then strip", "patchelf"):
        assert f"| {editor} | 2 | 2 | 0 | 0 |" in report


def test_a_lost_symbol_counts_as_corruption(built, tmp_path):
    (tmp_path / "map").write_text("atoi lost\n")
    faulty = tmp_path / "faulty"
    faulty.write_text(
        f'#!/bin/sh\nexec "{PATCHELF}" --rename-dynamic-symbols "{tmp_path}/map" "$@"'
    )
    faulty.chmod(0o755)
    report = survey(built, faulty)
    assert "undefined symbol: lost" in report
    assert "| patchelf | 2 | 1 | 0 | 1 |" in report
