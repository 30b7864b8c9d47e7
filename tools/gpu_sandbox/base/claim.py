"""Temporary files that outlive no run but a killed one, whose files the next run removes.

A claim is a name, the stem. Its holder keeps `STEM.lock` locked, and works in `STEM.partial`.
The kernel drops the lock when the process dies, so files under an unlocked stem are abandoned.
"""

import contextlib
import errno
import fcntl
import os
import stat
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from gpu_sandbox.base.errors import from_os_error, warn
from gpu_sandbox.base.signals import finish_despite_signals

_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


@dataclass(frozen=True)
class Claim:
    """The files of one stem. `lock` may hold notes for whoever cleans up."""

    stem: Path

    @property
    def lock(self) -> Path:
        return Path(f"{self.stem}.lock")

    @property
    def partial(self) -> Path:
        return Path(f"{self.stem}.partial")

    def discard(self) -> None:
        """Remove the unfinished file or folder."""
        remove_tree(self.partial)


Cleanup = Callable[[Claim], None]


@contextlib.contextmanager
def claimed(stem: Path, subject: Path, cleanup: Cleanup = Claim.discard) -> Iterator[Claim]:
    """Hold `stem`, after any other run that is writing `subject`. Clean up before and after."""
    claim = Claim(stem)
    with contextlib.ExitStack() as stack:
        stack.callback(finish_despite_signals, lambda: sweep(Claim(stem), cleanup))
        try:
            locked = stack.enter_context(_locked(claim.lock, wait=False))
        except BlockingIOError:
            warn(f"{subject}: waiting for another run that is writing it.")
            locked = stack.enter_context(_locked(claim.lock, wait=True))
        if locked:
            cleanup(claim)
            os.truncate(claim.lock, 0)
        else:  # Without a lock, only a name that no other run knows is safe.
            claim = Claim(Path(f"{stem}-{os.urandom(6).hex()}"))
            stack.callback(finish_despite_signals, lambda: _release(claim, cleanup))
        yield claim


def sweep(claim: Claim, cleanup: Cleanup = Claim.discard) -> None:
    """Clean up after `claim`, unless a running process holds it."""
    if not os.path.lexists(claim.lock):
        return
    try:
        with _locked(claim.lock, wait=False) as locked:
            if locked:
                _release(claim, cleanup)
    except BlockingIOError:
        pass
    except OSError as error:  # This must neither hide the run's own error nor undo its success.
        warn(f"Temporary files are left for the next run to remove. {from_os_error(error)}")


def _release(claim: Claim, cleanup: Cleanup) -> None:
    cleanup(claim)
    claim.lock.unlink(missing_ok=True)


@contextlib.contextmanager
def _locked(path: Path, *, wait: bool) -> Iterator[bool]:
    """Lock `path`. Yields false if it is another user's, or the file system has no locks."""
    while not _belongs_to_another_user(path):
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            except OSError as error:
                if error.errno not in _NO_LOCKS:
                    raise
                path.unlink(missing_ok=True)
                break
            # The previous holder removes the file, so the lock may be on one that has no name.
            if _is_at(descriptor, path):
                yield True
                return
        finally:
            os.close(descriptor)
    yield False


def _belongs_to_another_user(path: Path) -> bool:
    try:
        return os.lstat(path).st_uid != os.geteuid()
    except FileNotFoundError:
        return False


def _is_at(descriptor: int, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), os.lstat(path))
    except FileNotFoundError:
        return False


@contextlib.contextmanager
def scratch_directory(parent: Path | None = None) -> Iterator[Path]:
    """Yield a private temporary folder, after removing those that killed runs left in `parent`."""
    import tempfile

    parent = parent or Path(tempfile.gettempdir())
    sweep_scratch(parent)
    with claimed(parent / f"gpu-sandbox-{os.urandom(6).hex()}", parent) as claim:
        claim.partial.mkdir(0o700)
        yield claim.partial


def sweep_scratch(parent: Path) -> None:
    """Remove the scratch directories that killed runs left in `parent`."""
    for lock in parent.glob(f"gpu-sandbox-{'[0-9a-f]' * 12}.lock"):
        sweep(Claim(lock.with_suffix("")))


def remove_tree(path: Path) -> None:
    """Remove a file or folder if it is there, read-only subfolders included."""
    with contextlib.suppress(FileNotFoundError):
        if stat.S_ISDIR(os.lstat(path).st_mode):
            make_writable(path)
            for name in os.listdir(path):
                remove_tree(path / name)
            path.rmdir()
        else:
            path.unlink()


def make_writable(folder: Path) -> None:
    """Let the owner change what is in `folder`."""
    if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
        folder.chmod(folder.stat().st_mode | stat.S_IRWXU)
