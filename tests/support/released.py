"""The code of the first release, from git's history."""

from tests.support import ROOT, run

COMMIT = "ad7f4c0"


def check_out(folder, *paths):
    """Write `paths` as they were released into `folder`."""
    known = run("git", "cat-file", "-e", f"{COMMIT}^{{commit}}", cwd=ROOT, check=False)
    assert known.returncode == 0, f"This clone lacks {COMMIT}. Run: git fetch --unshallow"
    run("git", "archive", "-o", folder / "released.tar", COMMIT, *paths, cwd=ROOT)
    run("tar", "-xf", "released.tar", cwd=folder)
    return folder
