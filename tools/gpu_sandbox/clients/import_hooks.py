"""Runs code around the import of chosen modules, without importing them."""

import fnmatch
import re
import sys
from collections.abc import Callable, Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from types import ModuleType
from typing import Any


def _matcher(pattern: str) -> Callable[[str], object]:
    """Faster than fnmatch's own functions, which counts since every import asks every finder."""
    return re.compile(fnmatch.translate(pattern)).match


class _Loader(Loader):
    """Stands in for a module's loader until the module runs."""

    def __init__(
        self,
        inner: Loader,
        before: Callable[[ModuleSpec], None] = lambda _: None,
        after: Callable[[ModuleType], None] = lambda _: None,
    ) -> None:
        self._inner, self._before, self._after = inner, before, after

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        self._before(spec)
        return self._inner.create_module(spec)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._inner
        if module.__spec__:
            module.__spec__.loader = self._inner
        self._inner.exec_module(module)
        self._after(module)


class _NamespaceLoader(Loader):
    """Steps aside, so that Python makes its own loader for a folder with no `__init__.py`."""

    def create_module(self, spec: ModuleSpec) -> None:
        spec.loader = None


class _Finder(MetaPathFinder):
    def __init__(self, pattern: str, namespaces: bool, **actions: Callable[[Any], None]) -> None:
        self._fits, self._namespaces, self._actions = _matcher(pattern), namespaces, actions

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not self._fits(name):
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                if spec.loader or self._namespaces:
                    spec.loader = _Loader(spec.loader or _NamespaceLoader(), **self._actions)
                return spec
        return None


def before_extension(action: Callable[[str], object]) -> None:
    """Call `action` with the path of each extension module, just before it is loaded."""
    create_module = ExtensionFileLoader.create_module

    def create(loader: ExtensionFileLoader, spec: ModuleSpec) -> ModuleType:
        action(loader.path)
        return create_module(loader, spec)

    # Not a finder, which would miss a module that is loaded by its path.
    ExtensionFileLoader.create_module = create  # type: ignore[assignment, method-assign]


def imported(pattern: str) -> list[ModuleType]:
    """The modules imported so far whose names fit the shell-style `pattern`."""
    fits = _matcher(pattern)
    return [module for name, module in sys.modules.copy().items() if fits(name) and module]


def before_import(
    pattern: str, action: Callable[[ModuleSpec], None], *, namespaces: bool = False
) -> None:
    """Call `action` just before the import of each installed module that fits.

    With `namespaces`, a folder that has no `__init__.py` counts too.
    """
    sys.meta_path.insert(0, _Finder(pattern, namespaces, before=action))


def after_import(pattern: str, action: Callable[[ModuleType], None]) -> None:
    """Call `action` on each module that fits: at once for those imported, else on import."""
    for module in imported(pattern):
        action(module)
    sys.meta_path.insert(0, _Finder(pattern, namespaces=False, after=action))
