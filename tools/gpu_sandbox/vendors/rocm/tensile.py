"""A folder of Tensile indexes: which of them a GPU starts from, and which those lead to.

rocBLAS and hipBLASLt open `TensileLibrary_lazy_<gpu>.dat`, `TensileLibrary_<gpu>.dat` or
`TensileLibrary.dat`. In the lazy layout that root has placeholders, each the prefix of a part:
an index `<prefix>.dat` with code objects of the same prefix.
"""

import posixpath
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from gpu_sandbox.vendors.rocm import tensile_index
from gpu_sandbox.vendors.rocm.targets import covers, recognise
from gpu_sandbox.vendors.rocm.tensile_index import Index

ROCBLAS_FOLDER = "lib/rocblas/library"  # In a sandbox.
SUFFIX = ".dat"
UNREAD_SUFFIXES = (".yaml", ".dat.zlib")  # Other encodings of an index, which are kept whole.
_ROOT = "TensileLibrary"


@dataclass(frozen=True)
class Library:
    """The indexes of one folder, by file name."""

    folder: str
    sources: dict[str, Path]
    branching: dict[str, Index]  # Those that can lead to others or tell GPUs apart.
    # Each root with the GPU that it is opened for, or None for every GPU.
    roots: dict[str, str | None]

    def index(self, name: str) -> Index | None:
        """The index in the file `name`. A part is read only now, as most are other GPUs'."""
        if name in self.branching or name not in self.sources:
            return self.branching.get(name)
        return tensile_index.read(self.sources[name])

    def path_of(self, name: str) -> str:
        """The path in the tree of this folder's file `name`."""
        return posixpath.join(self.folder, name)

    def walk(self, processor: str | None) -> list[str]:
        """The index files that `processor` (None: any GPU) reaches, whether they exist or not."""
        roots = self.roots.items()
        names = [name for name, gpu in roots if not processor or not gpu or covers(gpu, processor)]
        for name in names:
            if index := self.branching.get(name):
                parts = index.reach(None if processor is None else [processor]).parts
                names += sorted({part + SUFFIX for part in parts} - set(names))
        return names

    def users(self, processors: Iterable[str]) -> dict[str, list[str]]:
        """For each index that any of `processors` reaches, the processors that reach it."""
        found: dict[str, list[str]] = {}
        for processor in processors:
            for name in self.walk(processor):
                found.setdefault(name, []).append(processor)
        return found


def find(files: Mapping[str, Path]) -> Iterator[Library]:
    """The Tensile libraries among `files`, which are keyed by their path in a tree."""
    folders: dict[str, dict[str, Path]] = {}
    for path, source in files.items():
        folder, name = posixpath.split(path)
        # A root that does not even start as an index is read too, to be reported as damaged.
        if name.endswith(SUFFIX) and (_is_root_name(name) or tensile_index.is_index(source)):
            folders.setdefault(folder, {})[name] = source
    for folder, sources in sorted(folders.items()):
        branching = {
            name: index
            for name, source in sorted(sources.items())
            if (_is_root_name(name) or tensile_index.may_branch(source))
            and (index := tensile_index.read(source))
        }
        if roots := _roots(branching):
            yield Library(folder, sources, branching, roots)


def _gpu_in_name(name: str) -> str | None:
    rest = name.removesuffix(SUFFIX).removeprefix(_ROOT + "_").removeprefix("lazy_")
    target = recognise(rest)
    return target.processor if target else None


def _is_root_name(name: str) -> bool:
    return name == _ROOT + SUFFIX or (name.startswith(_ROOT) and _gpu_in_name(name) is not None)


def _roots(indexes: Mapping[str, Index]) -> dict[str, str | None]:
    # Only a root's file name tells which GPU it is for. Every root has the same catch-all row, and
    # the root of a GPU with no tuned kernels has no other row.
    parts = {part + SUFFIX for index in indexes.values() for part in index.reach(None).parts}
    return {
        name: _gpu_in_name(name)
        for name, index in indexes.items()
        if name not in parts and (_is_root_name(name) or index.processors())
    }
