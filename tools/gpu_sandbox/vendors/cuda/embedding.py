"""Describes a cubin or PTX file to the C code that selects among them."""

from gpu_sandbox.base.resources import load_data
from gpu_sandbox.vendors.embedding import Image

HEADER = "gpu_kernels.h"


def image(path: str, capability: str, is_ptx: bool) -> Image:
    """The file at `path`, which was compiled for a capability such as `9.0a`."""
    plain = capability.rstrip("af")
    suffix = capability[len(plain) :]
    major, minor = map(int, plain.split("."))
    table = load_data("cuda/capabilities.bzl")["CAPABILITIES"]
    excluded = sum(
        1 << int(name.partition(".")[2])
        for name, row in table.items()
        if name.startswith(f"{major}.")
        and name != plain
        and (
            (suffix == "f" and row.get("family") != table[plain].get("family"))
            # NVIDIA's rule: no cubin carries over to or from a Tegra.
            or (not is_ptx and (row.get("jetson") or table[plain].get("jetson")))
        )
    )
    name = f"{'compute' if is_ptx else 'sm'}_{major}{minor}{suffix}"
    letter = f"'{suffix}'" if suffix else "0"
    return Image(
        path,
        f'.name = "{name}", .major = {major}, .minor = {minor}, .suffix = {letter}, '
        f".is_ptx = {int(is_ptx)}, .private_excluded = {excluded}u",
    )
