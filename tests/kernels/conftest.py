import ctypes

import pytest

from gpu_sandbox.vendors import embedding
from gpu_sandbox.vendors.cuda import embedding as cuda_embedding
from tests.support import ROOT, run

KERNELS = ROOT / "runtimes/cuda/kernels"


@pytest.fixture(scope="session")
def embed(tmp_path_factory):
    """Builds a library that embeds, for each source name, images called as in "sm_9.0a"."""

    def embed(sources, contents=lambda name: name.encode()):
        folder = tmp_path_factory.mktemp('a "folder" \\ é')

        def image(name):
            kind, capability = name.split("_")
            (folder / name).write_bytes(contents(name))
            return cuda_embedding.image(str(folder / name), capability, kind == "compute")

        listed = [
            embedding.Source(f"{key}.cu", tuple(map(image, names)))
            for key, names in sources.items()
        ]
        (folder / "k.c").write_text(embedding.code("k", listed))
        (folder / "k.h").write_text(embedding.header("k", listed, cuda_embedding.HEADER))
        flags = ["-shared", "-fPIC", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror", f"-I{KERNELS}"]
        run(
            "gcc",
            *flags,
            f"-I{ROOT}/runtimes/common/kernels",
            "-include",
            "k.h",
            "k.c",
            *KERNELS.glob("*.c"),
            "-ldl",
            "-o",
            "k.so",
            cwd=folder,
        )
        return ctypes.CDLL(str(folder / "k.so"))

    return embed
