"""Outputs that appear whole or not at all."""

import contextlib
import fcntl
import glob
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from gpu_sandbox.base.errors import from_os_error


def _beside(path: Path) -> Path:
    return path.parent / f".{path.name[:40]}.{os.urandom(6).hex()}.partial"


@contextlib.contextmanager
def _reported(path: Path, partial: Path) -> Iterator[None]:
    """Blame `path` for failed writes: the user has never heard of the partial name."""
    try:
        yield
    except OSError as error:
        ours = error.filename is None or str(error.filename).startswith(str(partial))
        raise from_os_error(error, path if ours else None) from error


@contextlib.contextmanager
def new_file(path: Path, mode: int | None = None) -> Iterator[BinaryIO]:
    """Yield an empty file that replaces `path` when the block ends without an error."""
    partial = _beside(path)
    with _reported(path, partial):
        try:
            with open(partial, "x+b") as stream:
                yield stream
                stream.flush()
                if mode is not None:
                    os.fchmod(stream.fileno(), mode)
            os.replace(partial, path)
        finally:
            with contextlib.suppress(OSError):
                partial.unlink()


@contextlib.contextmanager
def new_directory(path: Path) -> Iterator[Path]:
    """Yield an empty folder that replaces `path` when the block ends without an error.

    The caller decides beforehand whether what is at `path` may be lost.
    """
    path = Path(os.path.realpath(path))
    partial = _beside(path)
    old = partial.with_suffix(".old")
    with _reported(path, partial):
        try:
            _remove_abandoned(path)
            partial.mkdir(parents=True)
            with _in_use(partial):
                yield partial
            if path.is_dir():
                path.rename(old)
            try:
                partial.rename(path)
            except BaseException:
                if old.exists():
                    old.rename(path)
                raise
            remove_tree(old)
        finally:
            remove_tree(partial)


@contextlib.contextmanager
def _in_use(folder: Path) -> Iterator[bool]:
    """Hold a lock that ends with this process. Yields whether it could be had."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            held = True
        except OSError:
            held = False
        yield held
    finally:
        os.close(descriptor)


def _remove_abandoned(path: Path) -> None:
    """Remove what killed runs left beside `path`, which may be gigabytes in a hidden folder."""
    pattern = f".{glob.escape(path.name[:40])}.{'[0-9a-f]' * 12}.partial"
    for folder in path.parent.glob(pattern):
        with contextlib.suppress(OSError), _in_use(folder) as held:
            if held and os.listdir(folder):  # An empty one may be about to be locked.
                remove_tree(folder)


def remove_tree(path: Path) -> None:
    """Remove a folder if it is there, read-only subfolders included."""
    for folder, _, _ in os.walk(path):
        with contextlib.suppress(OSError):
            os.chmod(folder, 0o700)
    shutil.rmtree(path, ignore_errors=True)
