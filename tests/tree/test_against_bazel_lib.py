"""copy_to_directory beside bazel-lib's own program, which Debian unstable packages."""

import json
import shutil
from collections import Counter

import pytest

from tests.support import run
from tests.tree.requests import generate, outcome, read_tree, request

pytestmark = pytest.mark.wide


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """Fetched from the mirror that apt is set to use, with the system's apt state left alone."""
    state = tmp_path_factory.mktemp("apt")
    (state / "lists/partial").mkdir(parents=True)
    mirrors = run("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)").stdout
    mirror = next(url for url in mirrors.split() if url.endswith("/debian/"))
    keys = "/usr/share/keyrings/debian-archive-keyring.gpg"
    (state / "sources.list").write_text(f"deb [signed-by={keys}] {mirror} unstable main\n")
    settings = {
        "Dir::Etc::SourceList": state / "sources.list",
        "Dir::Etc::SourceParts": "-",
        "Dir::State::Lists": state / "lists",
        "Dir::Cache": state,
        "Acquire::Languages": "none",
    }
    apt = ["apt-get", *(f"-o{key}={value}" for key, value in settings.items())]
    run(*apt, "update")
    run(*apt, "download", "bazel-lib", cwd=state)
    run("dpkg-deb", "-x", *state.glob("*.deb"), state / "root")
    return next(path for path in state.glob("root/**/*copy_to_directory") if path.is_file())


def their_outcome(program, ours):
    out = ours["out"] + ".theirs"
    files = [
        {
            "path": location,
            "short_path": f"../{repository}/{path}" if repository else path,
            "workspace": repository,
            "workspace_path": path,
            "package": package,
        }
        for location, path, repository, package in ours["sources"]
    ]
    defaults = {"include_srcs_packages": ["**"], "include_srcs_patterns": ["**"]}
    config = {**defaults, **ours["filters"], "files": files, "dst": out}
    with open(out + ".json", "w") as stream:
        json.dump({**config, "allow_overwrites": ours["allow_overwrites"]}, stream)
    done = run(program, out + ".json", config.get("repository", ""), check=False)
    return None if done.returncode else read_tree(out)


def test_generated_requests_give_the_same_trees(program, tmp_path):
    seen = Counter()
    for seed in range(3000):
        ours, _ = generate(seed, tmp_path / "case")
        tree = outcome(ours)
        assert tree == their_outcome(program, ours), (seed, ours)
        seen["refused" if tree is None else "files" if tree else "nothing"] += 1
        shutil.rmtree(tmp_path / "case")
    print(seen)
    assert seen["files"] > 1000 and seen["refused"] > 50


@pytest.mark.parametrize(
    ("path", "repository", "filters", "theirs", "ours"),
    [
        ("lib64/a", "", {"root_paths": ["lib"]}, "64/a", "lib64/a"),
        ("README", "", {"root_paths": ["**"]}, "EADME", "README"),
        ("a", "+cuda+cudnn", {"include_external_repositories": ["cudnn"]}, None, "a"),
    ],
)
def test_the_documented_differences(program, tmp_path, path, repository, filters, theirs, ours):
    (tmp_path / "in").write_text("x")
    case = request([[str(tmp_path / "in"), path, repository, ""]], tmp_path / "out", **filters)
    assert their_outcome(program, case) == ({theirs: "x"} if theirs else {})
    assert outcome(case) == {ours: "x"}
