"""Runs a command in a forked child, and makes something go wrong at one of its steps."""

import errno
import itertools
import logging
import math
import os
import signal
import sys
import tempfile
import traceback
from collections import Counter
from dataclasses import dataclass

# The audit events that come just before a change to the file system. Looking up `renameat2` is
# the last event before two folders are exchanged.
_CREATING = {"open", "os.mkdir", "os.link", "os.symlink", "os.rename"}
_STEPS = _CREATING | {"os.remove", "os.rmdir", "os.chmod", "os.chown", "os.truncate", "fcntl.flock"}
_STEPS |= {"ctypes.dlsym"}
_STRUCK = "[the fault struck]\n"


@dataclass
class Outcome:
    """`struck` is false if the command had fewer steps than the one that was chosen."""

    code: int
    said: str
    struck: bool


def contents(path):
    """The bytes of a file, or of every file under a folder. None if nothing is there."""
    if not path.is_dir():
        return path.read_bytes() if path.exists() else None
    return {str(p.relative_to(path)): p.read_bytes() for p in path.rglob("*") if p.is_file()}


def in_child(function, step=None, fault=None, repeats=math.inf):
    """Call `function` in a new process, and `fault(event, arguments)` just before step `step`.

    A step in a loop over files counts only for the first `repeats` of them.
    """
    with tempfile.TemporaryFile("w+") as said:
        if not (child := os.fork()):
            _be_child(function, step, fault, repeats, said.fileno())
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        said.seek(0)
        text = said.read()
    assert "Traceback" not in text, text
    return Outcome(code, text.replace(_STRUCK, ""), _STRUCK in text)


def _be_child(function, step, fault, repeats, descriptor):
    code, steps, seen = 1, itertools.count(), Counter()

    def audit(event, arguments):
        only_reads = event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if event not in _STEPS or only_reads:
            return
        seen[place := (event, _calling_lines())] += 1
        if seen[place] <= repeats and next(steps) == step:
            os.write(descriptor, _STRUCK.encode())
            fault(event, arguments)

    try:
        sys.stdout = sys.stderr = os.fdopen(descriptor, "w", buffering=1)
        sys.dont_write_bytecode = True
        # A test run in the background, or under nohup, inherits these as ignored.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        logging.getLogger("gpu_sandbox").addHandler(logging.StreamHandler(sys.stderr))
        sys.addaudithook(audit)
        code = function() or 0
    except SystemExit as stop:
        code = stop.code
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(code)


def _calling_lines():
    frames = traceback.walk_stack(sys._getframe())
    return tuple(
        (frame.f_code, line) for frame, line in frames if "gpu_sandbox" in frame.f_code.co_filename
    )


def send(number):
    """The fault of a signal."""
    return lambda *_: os.kill(os.getpid(), number)


def full_disk(event, arguments):
    """The fault of having no room for a new name."""
    if event in _CREATING:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), arguments[0])


def no_memory(*_):
    """The fault of a failed allocation."""
    raise MemoryError
