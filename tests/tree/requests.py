"""Seeded requests for copy_to_directory, and the ways to run them."""

import os
import random
from pathlib import Path

from gpu_sandbox.actions import copy_to_directory
from gpu_sandbox.base.errors import GpuSandboxError

# bazel-lib would take a root off part of a name. So no folder's name starts another's, and the
# last of the folder globs is never a root.
FOLDERS = ["lib", "bin", "nv vm", "x86", ".hid", "é"]
NAMES = ["a.so", "a.so.1", "b.h", "libz", "c[1].txt", ".rc"]
REPOSITORIES = ["", "", "own", "cudnn", "cublas"]
FOLDER_GLOBS = [*FOLDERS, "*", "**", "**", "{lib,bin}", "?i?", "[k-y]*", "l**", "[!l]??"]
NAME_GLOBS = ["*", "*.so", "*.so*", "*.{h,txt}", "lib?", "a.so", "c\\[1].txt", ".*", "{a,b{.h,c}}"]


def generate(seed, folder):
    """Write source files under `folder`; return the action's request and the files it covers."""
    rng = random.Random(seed)

    def path(names, least, most):
        return "/".join(rng.choices(names, k=rng.randint(least, most)))

    def some(make, default=()):
        return [make() for _ in range(rng.randint(1, 3))] if rng.random() < 0.4 else list(default)

    def file_glob():
        return f"{path(FOLDER_GLOBS, 0, 2)}/{rng.choice([*NAME_GLOBS, '**'])}".lstrip("/")

    sources, files = [], []
    for number in range(rng.randint(1, 9)):
        repository, package = rng.choice(REPOSITORIES), path(FOLDERS, 0, 2)
        is_folder = rng.random() < 0.3
        # bazel-lib mangles a file at the top of a repository when a root matches ".".
        name = f"{package}/{path(FOLDERS, 1, 2)}".lstrip("/")
        name += "" if is_folder else "/" + rng.choice(NAMES)
        location = folder / f"in{number}"
        below = {f"/{path(FOLDERS, 0, 2)}/{rng.choice(NAMES)}".replace("//", "/") for _ in range(4)}
        for tail in sorted(below) if is_folder else [""]:
            file = Path(f"{location}{tail}")
            file.parent.mkdir(parents=True, exist_ok=True)
            # Every size differs, since bazel-lib takes equal sizes for equal files.
            content = "x" * len(files)
            if rng.random() < 0.2:
                (folder / f"real{len(files)}").write_text(content)
                file.symlink_to(folder / f"real{len(files)}")
            else:
                file.write_text(content)
            files.append((name + tail, repository, package, content))
        sources.append([str(location), name, repository, package])

    # The keys start differently, since bazel-lib settles a tie by chance.
    prefixes = rng.choice(
        [["lib", "lib/*/", "b?n/", "x8", "{é,nv vm}/*/", ".hid/**/a"], ["**/"], ["*/"], ["*.so"]]
    )
    filters = {
        "repository": rng.choice(["", "own"]),
        "include_external_repositories": rng.choice([[], ["**"], ["**"], ["cu*"], ["own", "*nn"]]),
        "include_srcs_packages": some(lambda: path(FOLDER_GLOBS, 0, 2), ["**"]),
        "exclude_srcs_packages": some(lambda: path(FOLDER_GLOBS[:6], 0, 2)),
        "root_paths": some(lambda: path(FOLDER_GLOBS[:-1], 1, 2)),
        "include_srcs_patterns": some(file_glob, ["**"]),
        "exclude_srcs_patterns": some(file_glob),
        "replace_prefixes": {
            key: rng.choice(["", "out", "out/", "/top/", "p/./q//"])
            for key in prefixes
            if rng.random() < 0.6
        },
    }
    overwrite = rng.random() < 0.5
    return request(sources, folder / "out", allow_overwrites=overwrite, **filters), files


def request(sources, out, **options):
    """What the rule would write; `options` are filters or the request's other fields."""
    fields = {
        "allow_overwrites": False,
        "link_under": "",
        "preserve_mtime": False,
        "verbose": False,
    }
    fields = {key: options.pop(key, default) for key, default in fields.items()}
    return {"label": "//:dir", "sources": sources, "out": str(out), "filters": options, **fields}


def read_tree(folder):
    """Each file's text by path. There may be no symbolic link."""
    paths = [Path(top, name) for top, folders, files in os.walk(folder) for name in folders + files]
    assert not [path for path in paths if path.is_symlink()]
    return {str(p.relative_to(folder)): p.read_text() for p in paths if p.is_file()}


def outcome(request):
    """The tree that the action makes, `{}` where nothing is kept, or None for another refusal."""
    try:
        copy_to_directory.run(request)
    except GpuSandboxError as error:
        assert not os.path.exists(request["out"])
        return {} if "leave no file" in error.cause else None
    return read_tree(request["out"])
