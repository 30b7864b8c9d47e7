import ctypes

import pytest

from gpu_sandbox.vendors.cuda import embedding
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
            return embedding.Image(capability, kind == "compute", str(folder / name))

        listed = [embedding.Source(key, tuple(map(image, names))) for key, names in sources.items()]
        (folder / "k.c").write_text(embedding.code("k", listed))
        (folder / "k.h").write_text(embedding.header("k", listed))
        flags = ["-shared", "-fPIC", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror", f"-I{KERNELS}"]
        run(
            "gcc",
            *flags,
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
