"""The blocks of the README and of the first page work when they are pasted."""

import os
import re
import sys
from pathlib import Path

import pytest

from gpu_sandbox import __version__
from gpu_sandbox.base.claim import remove_tree
from tests.support import ROOT, copy_checkout, frameworks, run
from tests.support.bazel import FLAGS, Workspace, only_server


def blocks(page):
    """Each block's language and text."""
    return re.findall(r"(?ms)^```(\w*)\n(.*?)^```", (ROOT / page).read_text())


@pytest.fixture
def module(tmp_path):
    """An empty folder beside a clone, with a `bazel` that needs no registry."""
    copy_checkout(tmp_path / "rules_gpu_sandbox")
    workspace = Workspace(tmp_path / "module", tmp_path / "output")
    workspace.module()
    (workspace.path / "MODULE.bazel").unlink()
    with only_server():
        yield workspace
        workspace.close()
    remove_tree(tmp_path)


def paste(module, found, folder):
    """Write each block that starts with a file's name, and run the shell blocks in one shell."""
    script = f'bazel() {{ "{ROOT}/bazelw" --output_base="{module.output_base}" "$@" {" ".join(FLAGS)}; }}\n'
    for language, text in found:
        if language == "sh":
            script += text
        else:
            module.write(re.match(r"(?:#|//) (\S+)\n", text)[1], text)
    pythons = Path(os.path.realpath(sys.executable)).parent, frameworks.python_3_12().parent
    env = {**os.environ, "PATH": ":".join(map(str, [*pythons, os.environ["PATH"]]))}
    env.pop("VIRTUAL_ENV", None), env.pop("PYTHONPATH", None)
    return run("bash", "-euxc", script, cwd=folder, env=env, timeout=2400).stdout


def test_the_first_block_is_what_ci_runs():
    build, check = (
        line.partition("#")[0].strip() for line in blocks("README.md")[0][1].splitlines()
    )
    assert build == "./bazelw build //runtimes/cuda:sandbox"
    assert check in (ROOT / ".ci/run").read_text()


def test_the_version_is_one():
    for page in ("README.md", "docs/getting_started.md", "MODULE.bazel", "pyproject.toml"):
        assert f'version = "{__version__}"' in (ROOT / page).read_text(), page
    assert f"\n## {__version__}\n" in (ROOT / "CHANGELOG.md").read_text()


@pytest.mark.wide
@pytest.mark.bazel
def test_the_readme(module, tmp_path):
    assert "\ncuDNN 92400\n" in paste(
        module, blocks("README.md")[1:], tmp_path / "rules_gpu_sandbox"
    )
    module.bazel("build", "//:sandbox")
    assert (module.path / "bazel-bin/sandbox/lib/libcublas.so.13").exists()


@pytest.mark.wide
@pytest.mark.bazel
def test_getting_started(module):
    said = paste(module, blocks("docs/getting_started.md"), module.path)
    assert "\ncuDNN 92400\n" in said and said.count("tensor(729.") == 2 and "Device(id=0)" in said
    assert (module.path / "layers/program.tar.gz").exists()
    assert (module.path / "bazel-bin/cuda_layer.tar.gz").exists() and "PASSED" in said
