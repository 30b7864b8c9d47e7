"""Fake archives, with a list in the format of NVIDIA's redistrib_X.Y.Z.json."""

import json
import tarfile

from tests.support import shared_library
from tests.support.toy_cuda import sha256


def write_archives(tmp_path, toy):
    """A folder laid out like NVIDIA's, whose list has a plain entry and one with variants."""
    folder, tool = tmp_path / "redist", toy.files["cuda_nvcc"]["bin/ptxas"]
    tools = ["cudafe++", "fatbinary", "nvcc", "nvcc.profile", "nvlink", "ptxas"]
    contents = {
        "cuda_nvcc": {f"bin/{name}": tool for name in tools},
        "libnvvm": {"nvvm/bin/cicc": tool, "nvvm/libdevice/libdevice.10.bc": b"BC\xc0\xde"},
        "cuda_compat": {
            "compat/libcuda.so.1": shared_library(tmp_path / "libcuda.so.1").read_bytes()
        },
    }
    document = {"release_date": "2025-10-09", "release_label": "13.0.2", "release_product": "cuda"}
    for name, files in contents.items():
        top = tmp_path / f"{name}-linux-x86_64-13.0.7-archive"
        for path, data in (files | {"LICENSE": b"A fake licence."}).items():
            (top / path).parent.mkdir(parents=True, exist_ok=True)
            (top / path).write_bytes(data)
        relative = f"{name}/linux-x86_64/{top.name}.tar.xz"
        (folder / relative).parent.mkdir(parents=True)
        with tarfile.open(folder / relative, "w:xz", preset=0) as tar:
            tar.add(top, top.name)
        data = (folder / relative).read_bytes()
        entry = {"relative_path": relative, "sha256": sha256(data), "size": str(len(data))}
        variants = {"cuda12.9": {}, "cuda13.0": {}, "cuda13.4": entry}
        document[name] = {
            "version": "13.0.7",
            "linux-x86_64": variants if name == "cuda_compat" else entry,
        }
    (folder / "redistrib_13.0.2.json").write_text(json.dumps(document))
    return folder
