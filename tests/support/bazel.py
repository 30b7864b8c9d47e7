"""A module that depends on this checkout, as a user's does.

`GPU_SANDBOX_TEST_BAZEL_FLAGS` goes to every command, so that another Bazel can get its modules.
"""

import contextlib
import fcntl
import os
import re
import shlex
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from tests.support import CACHE, ROOT, run

FLAGS = shlex.split(os.environ.get("GPU_SANDBOX_TEST_BAZEL_FLAGS", ""))

MODULE = """\
module(name = "user")
bazel_dep(name = "platforms", version = "1.0.0")
bazel_dep(name = "rules_cc", version = "0.2.14")
bazel_dep(name = "rules_gpu_sandbox")
local_path_override(module_name = "rules_gpu_sandbox", path = "{root}")
"""


def bazel_release():
    """The major and minor version of the Bazel under test."""
    version = os.environ.get("USE_BAZEL_VERSION") or (ROOT / ".bazelversion").read_text()
    return tuple(map(int, version.split(".")[:2]))


@contextlib.contextmanager
def only_server():
    """One Bazel server at a time: they are large, and each wants every core."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "bazel.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        run(ROOT / "bazelw", "shutdown", cwd=ROOT, check=False)
        yield


@dataclass
class Workspace:
    path: Path
    output_base: Path
    startup_flags: list = field(default_factory=list)
    flags: list = field(default_factory=list)

    def write(self, name, text):
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return file

    def module(self, text=""):
        """Write MODULE.bazel: the usual dependencies, then `text`."""
        self.write("MODULE.bazel", MODULE.format(root=ROOT) + text)
        self.write(".bazelversion", (ROOT / ".bazelversion").read_text())
        offline = (ROOT / ".bazelrc").read_text().replace("%workspace%", str(ROOT))
        self.write(".bazelrc", re.sub("try-import.*", "", offline))

    def bazel(self, command, *arguments, check=True, **options):
        words = [f"--output_base={self.output_base}", *self.startup_flags, command]
        words += [*FLAGS, *self.flags, *arguments]
        return run(ROOT / "bazelw", *words, cwd=self.path, check=check, **options)

    def fails(self, *arguments, **options):
        """Run a command that must fail, and return what it said."""
        result = self.bazel(*arguments, check=False, **options)
        assert result.returncode != 0, result.stderr
        assert 'launch.py", line' not in result.stderr, result.stderr
        return result.stderr

    def close(self):
        self.bazel("clean", "--expunge", check=False)
        shutil.rmtree(self.output_base, ignore_errors=True)
