"""Doctor's checks of the variables that only a framework reads."""

import re
from collections.abc import Iterator, Mapping

from gpu_sandbox.doctor.finding import Finding
from gpu_sandbox.model.sandbox import Sandbox


def variables(sandbox: Sandbox, environ: Mapping[str, str]) -> Iterator[Finding]:
    """Name each variable that keeps JAX from the sandbox's plugin, if it has one."""
    if sandbox.runtime.plugin not in sandbox.files:
        return
    name = sandbox.runtime.name
    if re.search(f"(^|,){name}:", environ.get("PJRT_NAMES_AND_LIBRARY_PATHS", "")):
        detail = f"names a second {name} plugin for JAX"
        yield Finding("PJRT_NAMES_AND_LIBRARY_PATHS", "warning", detail, "Unset it.")
    platforms = environ.get("JAX_PLATFORMS", "")
    if platforms and name not in platforms and "gpu" not in platforms:
        yield Finding("JAX_PLATFORMS", "warning", f"limits JAX to {platforms}", "Unset it.")
