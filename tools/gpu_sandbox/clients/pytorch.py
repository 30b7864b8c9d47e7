"""PyTorch opens some of its own libraries from C++, where a `Redirect` cannot see it."""

import glob
import os
from importlib.machinery import ModuleSpec

PACKAGE = "torch"


def libraries(spec: ModuleSpec) -> list[str]:
    """Every library of the installed PyTorch, whether it is loaded at import or on first use."""
    folders = map(glob.escape, spec.submodule_search_locations or ())
    return sorted(path for at in folders for path in glob.glob(os.path.join(at, "lib", "*.so")))
