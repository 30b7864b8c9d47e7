"""The names by which scanners look up a package's vulnerabilities, as CycloneDX fields."""

import re
from typing import Any
from urllib.parse import quote, urlencode

from gpu_sandbox.base.resources import load_data
from gpu_sandbox.model.manifest import Manifest, Origin
from gpu_sandbox.program.pins import normal_name
from gpu_sandbox.spec.components import load_runtime
from gpu_sandbox.spec.names import matches

Json = dict[str, Any]
_DATA = "common/suppliers.bzl"


def describe(package: Origin, component: str, listed: Manifest) -> Json:
    """A `package` that the files of `component` were taken from."""
    fields: Json = {"name": package.name, "version": package.version, "purl": purl(package)}
    row = _supplier(component, listed.runtime)
    known = listed.definition.components.get(component)
    major = listed.runtime_version.partition(".")[0]
    if "cpe" in row and major and not (known and known.is_for_another(major, package.name)):
        fields["cpe"] = _cpe(row["cpe"], listed.runtime_version)
    if inner := load_data(_DATA)["EMBEDDED"].get(package.sha256):
        fields = {
            "name": inner["name"],
            "version": inner["version"],
            "purl": f"{inner['purl']}@{inner['version']}",
            "cpe": _cpe(inner["cpe"], inner["version"]),
        }
    if supplier := "Debian" if package.debian_suite else row.get("name"):
        fields["supplier"] = {"name": supplier}
    return fields


def scanner_properties(package: Origin) -> dict[str, str]:
    """Debian's advisories name a source package, which trivy reads from nowhere else."""
    name, _, version = package.source.partition(" ")
    source = {"SrcName": name, "SrcVersion": version} if name else {}
    return {f"aquasecurity:trivy:{key}": value for key, value in source.items()}


def debian_release(package: Origin) -> str:
    """Such as `13`, or nothing for a package that is from no lock of Debian's."""
    suite = package.debian_suite
    return str(load_data(_DATA)["DEBIAN_RELEASES"].get(suite, suite))


def purl(package: Origin) -> str:
    """The package URL."""
    name, version = quote(package.name, safe=""), quote(package.version, safe=":")
    kind, details = "generic", {"file_name": package.file}
    sdist = f"{package.name}-{package.version}.tar.gz"
    if package.file.endswith(".deb"):
        kind, release = "deb/debian", debian_release(package)
        details = {
            "arch": package.file.removesuffix(".deb").rpartition("_")[2],
            "distro": release and f"debian-{release}",
            "upstream": package.source.replace(" ", "@"),
        }
    elif package.is_wheel or normal_name(package.file) == normal_name(sdist):
        kind, name = "pypi", normal_name(name)
        details = {} if package.file.endswith(".dist-info") else details
    query = urlencode({key: value for key, value in details.items() if value}, quote_via=quote)
    return f"pkg:{kind}/{name}" + f"@{version}" * bool(version) + f"?{query}" * bool(query)


def _supplier(component: str, runtime: str) -> Json:
    """Nothing is known of a user's own component."""
    rows = load_data(_DATA)["SUPPLIERS"][runtime] * (component in load_runtime(runtime).components)
    return next((row for row in rows if matches(component, row["components"])), {})


def _cpe(product: str, version: str) -> str:
    escaped = re.sub(r"[^\w.-]", r"\\\g<0>", version)
    return f"cpe:2.3:a:{product}:{escaped}" + ":*" * 7
