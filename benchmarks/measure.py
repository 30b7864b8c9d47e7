"""Times commands side by side and prints them as a Markdown table of ratios."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Contender:
    """A command to time. `prepare` runs untimed before each round."""

    name: str
    command: Sequence[str | Path]
    prepare: Callable[[], object] = lambda: None
    cwd: Path | None = None
    env: Mapping[str, str] | None = None


@dataclass(frozen=True)
class Result:
    """The median wall time and the largest peak resident memory of a contender's rounds."""

    name: str
    seconds: float
    peak_mib: float


def _once(contender: Contender) -> tuple[float, float]:
    contender.prepare()
    os.sync()
    with tempfile.NamedTemporaryFile("r") as report:
        # GNU time measures from a small parent; a child of Python inherits Python's own peak.
        command = ["/usr/bin/time", "-f", "%M", "-o", report.name, *map(str, contender.command)]
        start = time.perf_counter()
        done = subprocess.run(command, cwd=contender.cwd, env=contender.env, capture_output=True)
        seconds = time.perf_counter() - start
        if done.returncode:
            raise SystemExit(f"{contender.name} failed:\n{done.stderr.decode(errors='replace')}")
        return seconds, int(report.read()) / 1024


def race(contenders: Sequence[Contender], rounds: int = 5) -> list[Result]:
    """Run the contenders in turn, `rounds` times, so that noise falls on all alike."""
    laps = [[_once(contender) for contender in contenders] for _ in range(rounds)]
    return [
        Result(each.name, statistics.median(t for t, _ in runs), max(m for _, m in runs))
        for each, runs in zip(contenders, zip(*laps, strict=True), strict=True)
    ]


def print_table(title: str, results: Sequence[Result]) -> None:
    """Print results with each time as a ratio of the first, the peer's."""
    print(f"\n| {title} | time | ratio | peak memory |\n|---|---|---|---|")
    for each in results:
        ratio = each.seconds / results[0].seconds
        print(f"| {each.name} | {each.seconds:.2f} s | {ratio:.2f} | {each.peak_mib:.0f} MiB |")
