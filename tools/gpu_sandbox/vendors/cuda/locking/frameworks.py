"""Finds which CUDA the user's own packages are built for, and which components they use."""

from collections.abc import Mapping
from dataclasses import dataclass

from gpu_sandbox.base.errors import GpuSandboxError, warn
from gpu_sandbox.packages.requirements import Pinned, lock_reader
from gpu_sandbox.packages.resolve import Resolver
from gpu_sandbox.spec.components import Runtime
from gpu_sandbox.vendors.cuda.locking.catalog import Catalog, catalogs, recipe
from gpu_sandbox.vendors.cuda.locking.request import Needs, Request


@dataclass(frozen=True)
class Frameworks:
    """`packages` is what installing `requirements`, or the user's lock file, would give."""

    requirements: list[str]
    packages: dict[str, Pinned]
    needs: Needs


def survey(request: Request, runtime: Runtime, resolver: Resolver) -> Frameworks:
    """Resolve the user's packages as they are, with nothing added."""
    cuda_wheels = {w for each in catalogs(runtime) for w in each.wheels(*runtime.components)}
    pinned: dict[str, Pinned] = {}
    if request.file and (read_lock := lock_reader(request.file)):
        for each in read_lock(request.file, resolver.target):
            if pinned.setdefault(each.name, each) != each and each.name in cuda_wheels:
                raise GpuSandboxError(
                    request.file,
                    f"pins {each.name} at both {pinned[each.name].version} and {each.version}",
                    "Export one choice of extras with `uv export --extra NAME -o pylock.toml`.",
                )
    # A lock file's other packages are settled, and may not be on any index.
    requirements = [f"{name}=={pinned[name].version}" for name in sorted(cuda_wheels & {*pinned})]
    requirements += map(str, request.all_requirements)
    packages = pinned | resolver.resolve(requirements)

    majors = _majors(request, runtime, packages)
    if not majors:
        supported = " or ".join(each.major for each in catalogs(runtime))
        raise GpuSandboxError(
            request.file or ", ".join(requirements),
            f"uses no CUDA {supported} on {resolver.target.architecture}",
            "Name a CUDA build, such as torch, 'jax[cuda13]' or cupy-cuda13x.",
        )
    if len(majors) > 1:
        raise _mixed_majors(request, runtime, resolver, majors)
    catalog = Catalog(runtime, min(majors))
    if strays := sorted((cuda_wheels & {*packages}) - {*catalog.wheels(*runtime.components)}):
        warn(f"Not locking {', '.join(strays)}: the other packages use CUDA {catalog.major}.")
    return Frameworks(requirements, packages, _needs(request, catalog, packages))


def _majors(request: Request, runtime: Runtime, packages: Mapping[str, Pinned]) -> dict[str, str]:
    """The major versions of CUDA that `packages` use, each with a package that shows it."""
    hidden = {needs.major: name for name, needs in request.undeclared.items() if name in packages}

    def shown_by(*components: str) -> dict[str, str]:
        wheels = ((c.major, wheel) for c in catalogs(runtime) for wheel in c.wheels(*components))
        return {major: wheel for major, wheel in wheels if wheel in packages}

    # CUDA's runtime library decides: a package may bring another version's NCCL and nothing else.
    return shown_by(recipe().versioned_by) | hidden or shown_by(*runtime.components)


def _mixed_majors(
    request: Request, runtime: Runtime, resolver: Resolver, majors: Mapping[str, str]
) -> GpuSandboxError:
    culprits = dict(majors)
    for requirement in map(str, request.all_requirements):
        alone = Resolver(resolver.uv, resolver.target).resolve([requirement])
        culprits |= dict.fromkeys(_majors(request, runtime, alone), requirement)
    return GpuSandboxError(
        " and ".join(f"{culprits[major]} (CUDA {major})" for major in sorted(majors)),
        "cannot share a sandbox, which holds one major version of CUDA",
        "Choose builds for the same CUDA, or write a lock for each.",
    )


def _needs(request: Request, catalog: Catalog, packages: Mapping[str, Pinned]) -> Needs:
    hidden = [needs for name, needs in request.undeclared.items() if name in packages]
    names = {name for needs in hidden for name in needs.components}
    present = catalog.by_component(packages, catalog.runtime.components)
    for name, (main_wheel, *_) in present.items():
        # A wheel may hold more than a framework runs: headers, or nvcc beside ptxas.
        component = catalog.runtime.components[name]
        has_code = component.libraries or component.renamed or component.tools
        extends_another = any(main_wheel in present.get(each, ()) for each in component.requires)
        if has_code and not extends_another and not component.replaces:
            names.add(name)
    headers = any(needs.headers for needs in hidden)
    return Needs(catalog.major, tuple(sorted(catalog.closure(names, headers=headers))), headers)
