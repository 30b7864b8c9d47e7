"""What tests of every area share: running programs and building small libraries."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gpu-sandbox"
# conda-forge packages that scripts/setup installs: buildifier and an old glibc.
TOOLS = CACHE / "test-tools"


def run(*command, code=0, check=True, **options):
    """Run a program and capture its text. With `check`, it must exit with `code`."""
    options.setdefault("timeout", 900)
    result = subprocess.run(
        [str(word) for word in command],
        capture_output=True,
        text=True,
        errors="replace",
        **options,
    )
    if check:
        assert result.returncode == code, f"{command}\n{result.stdout}\n{result.stderr}"
    return result


def cli(*arguments, check=True, env=None, **options):
    """Run `gpu-sandbox` from this checkout. No outcome may be a traceback."""
    env = {**(os.environ if env is None else env), "PYTHONPATH": str(ROOT / "tools")}
    result = run(sys.executable, "-m", "gpu_sandbox", *arguments, check=check, env=env, **options)
    assert "Traceback" not in result.stderr, result.stderr
    return result


def compile_c(output, source, *flags, cc="gcc"):
    """Compile and link C text."""
    output.parent.mkdir(parents=True, exist_ok=True)
    run(cc, "-o", output, "-x", "c", "-", "-x", "none", *flags, input=source)
    return output


def shared_library(output, source="int answer(void) { return 42; }", *flags, cc="gcc"):
    """Build a shared library whose soname is its file name."""
    soname = f"-Wl,-soname,{output.name}"
    return compile_c(
        output, source, "-shared", "-fPIC", soname, "-Wl,--no-as-needed", *flags, cc=cc
    )


def copy_checkout(target):
    """Copy the files that git has or would take, as they are now."""
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in filter(None, listed.stdout.split("\0")):
        if os.path.lexists(ROOT / name):
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, target / name, follow_symlinks=False)
    return target
