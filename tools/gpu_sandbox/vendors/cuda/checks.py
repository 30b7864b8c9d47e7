"""What verify checks and reports of CUDA alone."""

from collections.abc import Iterator

from gpu_sandbox.model.contents import Finding, Sandbox

_LIBDEVICE = "nvvm/libdevice/libdevice.10.bc"
_BITCODE = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")  # Bare, or in LLVM's wrapper.
# Any driver of a major version runs all of its minor versions.
_DRIVERS = {"12": "525.60.13", "13": "580.65.06"}


def check(sandbox: Sandbox) -> Iterator[Finding]:
    """Yield what is wrong with the files that XLA compiles with."""
    if _LIBDEVICE in sandbox.files and sandbox.files[_LIBDEVICE].st_size:
        with open(sandbox.directory / _LIBDEVICE, "rb") as stream:
            if stream.read(4) not in _BITCODE:
                message = "is not LLVM bitcode. Take it again from cuda_nvcc."
                yield Finding("unreadable", _LIBDEVICE, message)
    for path in ("bin/ptxas", "bin/nvlink"):
        if path in sandbox.files and path not in sandbox.binaries:
            yield Finding("unreadable", path, "is not an executable. Take it again from cuda_nvcc.")


def needs(sandbox: Sandbox) -> dict[str, str]:
    """The oldest driver that runs the sandbox."""
    major = sandbox.major_version
    return {"driver": f"{_DRIVERS.get(major, 'one')} (CUDA {major}.0)"} if major else {}
