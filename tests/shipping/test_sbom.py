import hashlib
import json

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

from gpu_sandbox.model import manifest
from gpu_sandbox.model.manifest import Origin
from gpu_sandbox.ship import identity, sbom
from tests.reports import toy
from tests.support import cli, run


def validated(text):
    """The bill, once the official schema has passed it and every reference is seen to resolve."""
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(text) is None
    bill = json.loads(text)
    refs = {"sandbox", *(each["bom-ref"] for each in bill["components"])}
    assert {each["ref"] for each in bill["dependencies"]} == refs
    assert {ref for each in bill["dependencies"] for ref in each["dependsOn"]} <= refs
    return bill


def test_the_bill_says_what_the_sandbox_holds(tmp_path):
    sandbox = toy.write(tmp_path / "a")
    bill = validated(cli("sbom", sandbox, "--name", "mine", "--version", "7").stdout)
    assert [bill["metadata"]["component"][key] for key in ("name", "version")] == ["mine", "7"]
    components = {each["name"]: each for each in bill["components"]}
    assert components.keys() == {"gpu_sandbox", *(f"Toy_{name}" for name in toy.parts())} - {
        "Toy_gpu_sandbox"
    }
    cublas = components["Toy_libcublas"]
    assert cublas["supplier"] == {"name": "NVIDIA Corporation"}
    assert cublas["cpe"] == "cpe:2.3:a:nvidia:cuda_toolkit:13.0:*:*:*:*:*:*:*"
    assert {"name": "gpu-sandbox:component", "value": "libcublas"} in cublas["properties"]
    assert (cublas["version"], cublas["licenses"]) == ("13.1", [{"expression": "MIT"}])
    assert cublas["hashes"] == [{"alg": "SHA-256", "content": "ab" * 32}]
    assert cublas["purl"].startswith("pkg:pypi/toy-libcublas@13.1?")
    files = {each["name"]: each for part in bill["components"] for each in part["components"]}
    assert files.keys() == manifest.read_file(sandbox / manifest.NAME).files.keys()
    assert [name for name in files if "pedigree" in files[name]] == ["lib/libpjrt_cuda.so"]
    uses = {each["ref"]: each["dependsOn"] for each in bill["dependencies"]}
    assert cublas["bom-ref"] in uses[components["Toy_libpjrt_cuda"]["bom-ref"]]

    own = components["gpu_sandbox"]
    listing = run("sha256sum", *(each["name"] for each in own["components"]), cwd=sandbox).stdout
    assert own["hashes"][0]["content"] == hashlib.sha256(listing.encode()).hexdigest()


def test_only_the_contents_decide_the_bytes(tmp_path):
    first = sbom.document(toy.write(tmp_path / "a"))
    cli("sbom", toy.write(tmp_path / "b"), "-o", tmp_path / "b.json")
    assert (tmp_path / "b.json").read_bytes() == first
    other = sbom.document(toy.write(tmp_path / "c", toy.parts(12)))
    assert json.loads(other)["serialNumber"] != json.loads(first)["serialNumber"]


def test_a_file_that_changed_is_not_vouched_for(tmp_path):
    sandbox = toy.write(tmp_path / "a")
    (sandbox / "include/cuda.h").write_text("/*")
    assert "cuda.h: has changed" in toy.refusal("sbom", sandbox)
    (sandbox / "manifest.json").unlink()
    assert hashlib.sha256(b"/*").hexdigest() in cli("sbom", sandbox).stdout


@pytest.mark.parametrize(
    ("name", "version", "file", "purl"),
    [
        ("zlib-ng", "1.0", "zlib_ng-1.0.tar.gz", "pypi/zlib-ng@1.0?file_name=zlib_ng-1.0.tar.gz"),
        ("libc++1", "1:2+dfsg", "x_2_amd64.deb", "deb/debian/libc%2B%2B1@1:2%2Bdfsg?arch=amd64"),
        ("my lib", "", "a&b.tar.xz", "generic/my%20lib?file_name=a%26b.tar.xz"),
    ],
)
def test_package_urls(name, version, file, purl):
    assert identity.purl(Origin(name, version, file, "")) == "pkg:" + purl


@pytest.mark.real
def test_the_real_sandbox(real_sandbox):
    bill = validated(sbom.document(real_sandbox, rehash=False).decode())
    for each in bill["components"]:
        assert each["version"][0].isdigit() and each["hashes"] and each["licenses"][0]["expression"]
    assert "pkg:pypi/nvidia-nvvm@" in json.dumps(bill)
