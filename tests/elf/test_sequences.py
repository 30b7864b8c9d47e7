"""Seeded sequences of edits, on programs and libraries from four linkers."""

import os
import sys

import pytest

from tests.support import ROOT, run

pytestmark = pytest.mark.slow


@pytest.mark.slow
def test_random_sequences_pass_the_check_run_and_survive_strip():
    env = {**os.environ, "PYTHONPATH": str(ROOT / "tools")}
    report = run(sys.executable, ROOT / "scripts/random_elf_edits.py", "--count", 240, env=env)
    assert report.stdout.startswith("240 sequences, 0 failed")
