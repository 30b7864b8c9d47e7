"""The real syft and trivy, offline, read each package's name and version from a bill."""

import json
import re
import tarfile

import pytest

from gpu_sandbox.base.files import sha256_of
from gpu_sandbox.base.resources import load_data
from gpu_sandbox.model import manifest
from gpu_sandbox.packages.deb_lock import Lock, Package
from gpu_sandbox.packages.download import Downloader
from gpu_sandbox.spec.locks import find_lock, shipped_versions
from tests.rocm import builders
from tests.shipping.test_sbom import validated
from tests.support import CACHE, ROOT, cli, run

pytestmark = pytest.mark.real


def scan(sandbox, folder):
    """Both must list the same packages: by name, trivy's row and syft's."""
    tools, bill = CACHE / "scanners", folder / "bill.json"
    run(ROOT / "scripts/conda_env", tools, "syft", "trivy")
    assert not cli("sbom", sandbox, "--out", bill).stderr
    validated(bill.read_text())
    env = {"HOME": str(folder), "SYFT_CHECK_FOR_APP_UPDATE": "false"}
    syft = json.loads(run(tools / "bin/syft", "convert", bill, "-o", "json", env=env).stdout)
    offline = "--skip-version-check", "--disable-telemetry", "--scanners=license"
    words = tools / "bin/trivy", "sbom", *offline, "--list-all-pkgs", "--format=json", bill
    trivy = json.loads(run(*words, env=env).stdout)
    rows = {row["Name"]: row for each in trivy["Results"] for row in each.get("Packages", ())}
    artifacts = [each for each in syft["artifacts"] if each["name"] != "gpu_sandbox"]
    assert sorted((a["name"], a["version"]) for a in artifacts) == sorted(versions(rows).items())
    return rows, {each["name"]: each for each in artifacts}, trivy.get("Metadata", {}).get("OS")


def versions(rows):
    return {name: row["Version"] for name, row in rows.items()}


def packages(sandbox):
    components = manifest.read_file(sandbox / manifest.NAME).components.values()
    return {each.name: each.version for entry in components for each in entry.packages}


def test_cuda(real_sandbox, tmp_path):
    rows, artifacts, _ = scan(real_sandbox, tmp_path)
    assert versions(rows) == packages(real_sandbox) | {"zlib-ng": "2.3.3"} and len(rows) > 15
    assert ":nvidia:cuda_toolkit:13.0:" in artifacts["nvidia-cublas"]["cpes"][0]["cpe"]
    assert ":zlib-ng:zlib-ng:2.3.3:" in artifacts["zlib-ng"]["cpes"][0]["cpe"]


def test_every_locks_zlib_has_the_version_of_its_sources(tmp_path):
    locks = [find_lock(version).architectures.values() for version in shipped_versions()]
    found = {each["zlib1g"][0].sha256: each["zlib1g"][0] for lock in locks for each in lock}
    for sha256, package in found.items():
        with tarfile.open(Downloader().download([package], tmp_path)[0]) as archive:
            [name] = (name for name in archive.getnames() if name.endswith("zlib-ng/zlib.h.in"))
            [version] = re.findall(
                r'ZLIBNG_VERSION "(.*)"', archive.extractfile(name).read().decode()
            )
        assert load_data("common/suppliers.bzl")["EMBEDDED"][sha256]["version"] == version


def test_a_debian_package_has_its_release_if_a_lock_tells(tmp_path):
    path, tree = "pool/main/f/fake/fake_6.1_amd64.deb", builders.fake_rocm(tmp_path / "tree/usr")
    deb = builders.debian_package(tmp_path / "mirror" / path, tree.parent, "fake")
    lock = Lock("bookworm", "amd64", (Package("fake", "1:6.1-2", path, sha256_of(deb)),))
    (tmp_path / "lock.json").write_bytes(lock.to_bytes())
    assemble = "assemble", "--runtime=rocm", "--out", tmp_path / "out"
    cli(*assemble, "--lock", tmp_path / "lock.json", "--from", tmp_path / "mirror")
    rows, _, system = scan(tmp_path / "out", tmp_path)
    assert (versions(rows), system) == ({"fake": "1:6.1-2"}, {"Family": "debian", "Name": "12"})
    cli(*assemble, "--source", deb)
    assert "names no distribution for fake" in cli("sbom", tmp_path / "out").stderr


@pytest.mark.wide
def test_the_real_rocm(tmp_path):
    cli("assemble", "--runtime=rocm", "--gpu-targets=gfx1030", "--out", tmp_path / "out")
    rows, artifacts, system = scan(tmp_path / "out", tmp_path)
    assert versions(rows) == packages(tmp_path / "out") and system["Name"] == "13"
    assert rows["liblzma5"]["SrcName"] == "xz-utils"
    assert "distro=debian-13&upstream=xz-utils" in artifacts["liblzma5"]["purl"]
