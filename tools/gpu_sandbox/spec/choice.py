"""What a user wants in a sandbox, checked before anything is fetched."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.packages.lock import Lock, Package
from gpu_sandbox.spec.components import Component, load_runtime

PLUGIN = "libpjrt_cuda"


def default_components(lock: Lock) -> list[str]:
    """The usual components that `lock` has. That of an older plugin may lack some."""
    locked = {name for components in lock.architectures.values() for name in components}
    return [
        n for n, each in load_runtime("cuda").components.items() if each.default and n in locked
    ]


def choose_components(names: Sequence[str], without: Sequence[str] = ()) -> list[Component]:
    """The plugin and `names` less `without`, with all that they need."""
    runtime = load_runtime("cuda")
    runtime.closure(without)  # Refuses unknown names.
    chosen = runtime.closure([PLUGIN, *(name for name in names if name not in without)])
    for name in without:
        if any(each.name == name for each in chosen):
            user = next((each.name for each in chosen if name in each.requires), "the sandbox")
            cause = f"cannot be left out: {user} needs it"
            raise GpuSandboxError(name, cause, "Leave both out, or neither.")
    return chosen


@dataclass(frozen=True)
class Choice:
    """`sources` has the folders and archives of the components that do not come from the lock."""

    lock: Lock
    architecture: str
    components: Sequence[Component]
    sources: Sequence[tuple[str, Path]]
    tools: bool = True
    headers: bool = False
    host_libraries: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        names = [each.name for each in self.components]
        for name, path in self.sources:
            if name not in names:
                cause = f"is given for {name}, which this sandbox does not hold"
                raise GpuSandboxError(path, cause, f"It holds {', '.join(names)}.")
            if not path.exists():
                raise GpuSandboxError(path, "does not exist", "Check the path.")
        if "cuda_compiler" in names and not self.tools:
            raise GpuSandboxError("--no-tools", "the chosen components run nvcc", "Keep the tools.")
        for component in self.components:
            if packages := self.packages(component):
                component.check_version(packages[0].version)
            elif not self.sources_of(component):
                raise GpuSandboxError(
                    component.name,
                    f"is not in the lock of CUDA {self.lock.version} for {self.architecture}",
                    f"Name a folder or archive with --source {component.name}=PATH,"
                    " or choose another lock.",
                )

    @property
    def major(self) -> str:
        """CUDA's major version."""
        return self.lock.version.partition(".")[0]

    def sources_of(self, component: Component) -> list[Path]:
        """What a component comes from instead of the lock, if it does."""
        return [path for name, path in self.sources if name == component.name]

    def packages(self, component: Component) -> Sequence[Package]:
        """The locked packages that a component comes from, if it does."""
        locked = self.lock.architectures.get(self.architecture, {})
        return () if self.sources_of(component) else locked.get(component.name, ())

    def has_headers(self, component: Component) -> bool:
        """Whether a component's headers go in."""
        wanted = self.headers or any(component.name in c.runtime_headers for c in self.components)
        return wanted and bool(component.headers)
