"""Shows how far each component has come: bars on a terminal, plain lines elsewhere."""

import contextlib
import sys
from collections.abc import Iterator

from gpu_sandbox.assembly.build import Progress
from gpu_sandbox.base.units import format_size


class _Lines:
    def __init__(self) -> None:
        self._count = 0
        self._sizes: dict[str, int] = {}
        self._finished: list[str] = []

    def expect(self, count: int) -> None:
        self._count = count

    def start(self, name: str, size: int) -> None:
        self._sizes[name] = 0

    def advance(self, name: str, count: int) -> None:
        self._sizes[name] += count

    def finish(self, name: str) -> None:
        self._finished.append(name)
        place = f"[{len(self._finished)}/{self._count}]"
        sys.stderr.write(f"{place} {name}: {format_size(self._sizes[name])}\n")


class _Bars:
    def __init__(self) -> None:
        from rich import console, progress

        columns = (
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.DownloadColumn(),
        )
        self.display = progress.Progress(*columns, console=console.Console(stderr=True))
        self._tasks: dict[str, progress.TaskID] = {}

    def expect(self, count: int) -> None:
        pass  # Each gets its bar as it starts.

    def start(self, name: str, size: int) -> None:
        self._tasks[name] = self.display.add_task(name, total=size or None)

    def advance(self, name: str, count: int) -> None:
        self.display.advance(self._tasks[name], count)

    def finish(self, name: str) -> None:
        task = next(task for task in self.display.tasks if task.id == self._tasks[name])
        self.display.update(task.id, total=task.completed)


@contextlib.contextmanager
def show_progress() -> Iterator[Progress]:
    """A display on standard error."""
    if sys.stderr.isatty():
        bars = _Bars()
        with bars.display:
            yield bars
    else:
        yield _Lines()
