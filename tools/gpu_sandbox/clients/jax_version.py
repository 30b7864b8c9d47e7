"""Which JAX can use a sandbox's plugin."""

import json
import re
from pathlib import Path

from gpu_sandbox.base.errors import GpuSandboxError, warn
from gpu_sandbox.launch.core import VERIFY
from gpu_sandbox.program.pins import JAX_PLUGIN

_OLDEST = (0, 8, 1)  # Older extension modules lack the functions that register FFI types.


def _release(version: str) -> tuple[int, ...]:
    """A fourth number or a suffix marks a rebuild of the same release."""
    return tuple(map(int, re.findall("[0-9]+", version)[:3]))


def _plugin_wheel(root: Path) -> tuple[str, str] | None:
    """The name and version of JAX's wheel that the plugin is from. One of the user's has none."""
    path = root / "manifest.json"
    try:
        components = json.loads(path.read_bytes())["components"] if path.exists() else {}
        packages = [each for entry in components.values() for each in entry.get("packages", ())]
        wheels = [(each["name"], each["version"]) for each in packages]
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise GpuSandboxError(path, "is not a readable manifest", VERIFY) from error
    return next((wheel for wheel in wheels if JAX_PLUGIN.fullmatch(wheel[0])), None)


def check(root: Path) -> None:
    """Refuse a JAX that cannot use the plugin, and warn of any other that is not its version."""
    wheel = _plugin_wheel(root)
    if not wheel:
        return
    from importlib import metadata  # Slow to import, and JAX is about to.

    name, wanted = wheel
    extensions = name.removesuffix("pjrt") + "plugin"
    # AMD releases its plugin and extension modules apart from jaxlib.
    packages = [extensions] if "rocm" in name else ["jaxlib", extensions]
    found = {key: next(iter(metadata.distributions(name=key)), None) for key in packages}
    installed = {key: each.version for key, each in found.items() if each}
    others = {key: v for key, v in installed.items() if _release(v) != _release(wanted)}
    if not others:
        return
    to_install = ["jax", *packages] if "jaxlib" in packages else packages
    pins = " ".join(f"{key}=={wanted}" for key in to_install)
    error = GpuSandboxError(
        root,
        f"its plugin is for JAX {wanted}, but this Python has "
        + " and ".join(f"{key} {version}" for key, version in others.items()),
        f"Run `pip install --no-deps {pins}`, or lock your own version "
        "with `gpu-sandbox lock --for`.",
    )
    if not all(_OLDEST <= _release(version) < _release(wanted) for version in others.values()):
        raise error
    warn(str(error))
