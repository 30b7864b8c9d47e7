"""A fake CUDA of a few kilobytes: real ELF files in real wheels, under NVIDIA's names."""

import base64
import hashlib
import json
import zipfile
from dataclasses import dataclass
from pathlib import Path

from tests.support import compile_c, shared_library

PLUGIN = '#include <dlfcn.h>\nvoid *GetPjrtApi(void) { return dlopen("libcudart.so.13", 2); }'
LIBDEVICE = b"BC\xc0\xde fake bitcode"


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def write_wheel(folder, name, version, members, requires=(), extras=()):
    """A wheel that pip accepts, with a licence and `members` (path to bytes)."""
    base = f"{name.replace('-', '_')}-{version}"
    metadata = [f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}"]
    metadata += [f"Provides-Extra: {extra}" for extra in extras]
    metadata += [f"Requires-Dist: {requirement}" for requirement in requires]
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{base}-py3-none-manylinux_2_27_x86_64.whl"
    members = {
        **members,
        f"{base}.dist-info/METADATA": "\n".join(metadata) + "\n",
        f"{base}.dist-info/WHEEL": "Wheel-Version: 1.0\nTag: py3-none-any\n",
        f"{base}.dist-info/licenses/License.txt": "A fake licence.\n",
    }
    record = f"{base}.dist-info/RECORD,,\n"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as wheel:
        for member, data in members.items():
            info = zipfile.ZipInfo(member)
            info.external_attr = (0o100755 if "/bin/" in member else 0o100644) << 16
            wheel.writestr(info, data, zipfile.ZIP_DEFLATED)
            digest = base64.urlsafe_b64encode(hashlib.sha256(wheel.read(member)).digest())
            record += f"{member},sha256={digest.decode().rstrip('=')},{info.file_size}\n"
        wheel.writestr(zipfile.ZipInfo(f"{base}.dist-info/RECORD"), record)
    return path


def lock_entry(wheel, files=None):
    """A package of a lock. `files` is path in the sandbox to (role, bytes)."""
    name, version = wheel.name.split("-")[:2]
    return {
        "name": name.replace("_", "-"),
        "version": version,
        "file": wheel.name,
        "sha256": sha256(wheel.read_bytes()),
        "size": wheel.stat().st_size,
        "files": {
            path: {"role": role, "size": len(data), "sha256": sha256(data)}
            for path, (role, data) in (files or {}).items()
        },
    }


def lock_text(components):
    lock = {"format_version": 1, "runtime": "cuda", "version": "13.0"}
    return json.dumps({**lock, "architectures": {"x86_64": components}}, indent=1)


@dataclass
class ToyCuda:
    """`files` has each component's files, by path in the sandbox."""

    wheels: Path
    components: dict
    files: dict
    lock: Path


def build(folder, salt=""):
    """The fake CUDA. A new `salt` gives new hashes, which no cache has."""
    lib = folder / "built"

    def library(name, source, *flags):
        return shared_library(lib / name, source, f"-L{lib}", *flags).read_bytes()

    tool = compile_c(lib / "tool", "int main(void) { return 0; }").read_bytes()
    files = {
        "libpjrt_cuda": {
            "lib/libpjrt_cuda.so": compile_c(lib / "p", PLUGIN, "-shared", "-fPIC").read_bytes()
        },
        "cuda_cudart": {"lib/libcudart.so.13": library("libcudart.so.13", "int cudaFree;")},
        "cuda_nvcc": {
            "bin/ptxas": tool,
            "bin/nvlink": tool,
            "nvvm/libdevice/libdevice.10.bc": LIBDEVICE,
        },
        "libnvjitlink": {
            "lib/libnvJitLink.so.13": library("libnvJitLink.so.13", "void link_it(void) {}")
        },
        "libcusparse": {
            "lib/libcusparse.so.12": library(
                "libcusparse.so.12",
                "void link_it(void); void sparse(void) { link_it(); }",
                "-l:libnvJitLink.so.13",
            )
        },
        "nccl": {"lib/libnccl.so.2": library("libnccl.so.2", "int ncclGetVersion;")},
    }
    names = {
        "libpjrt_cuda": "jax-cuda13-pjrt",
        "cuda_cudart": "nvidia-cuda-runtime",
        "cuda_nvcc": "nvidia-cuda-nvcc",
        "libnvjitlink": "nvidia-nvjitlink",
        "libcusparse": "nvidia-cusparse",
        "nccl": "nvidia-nccl-cu13",
    }
    components = {}
    for component, own in files.items():
        members = {f"nvidia/cu13/{path}": data for path, data in own.items()}
        members |= {
            f"nvidia/cu13/include/{component}.h": b"int x;\n",
            "nvidia/cu13/lib/libstatic.a": salt,
        }
        members |= {"nvidia/cu13/bin/nvcc": tool} if component == "cuda_nvcc" else {}
        wheel = write_wheel(folder / "wheels", names[component], "13.0.1", members)
        locked = {
            p: ("tool" if p.startswith("bin") else "runtime", data) for p, data in own.items()
        }
        locked[f"licenses/{component}/License.txt"] = ("license", b"A fake licence.\n")
        components[component] = [lock_entry(wheel, locked)]
    lock = folder / "toy.json"
    lock.write_text(lock_text(components))
    return ToyCuda(folder / "wheels", components, files, lock)


# A component that this project has never heard of.
ACME = {
    "exceptions": [
        {"files": ["lib/libacme.so*"], "rules": ["absolute-rpath"], "reason": "Acmé's own."}
    ],
    "families": ["libacme", "libacme_*"],
    "features": "rocket skates",
    "license": "MIT",
    "loads": {"libacme": ["libacme_engine"]},
    "requires": ["libnvjitlink"],
}


def acme_files(folder):
    """Its files, by path in its package. Bazel would take one of them for a package of its own."""
    library = shared_library(folder / "libacme.so.1", "int acme;", "-Wl,-rpath,/opt/acme")
    return {
        "lib/libacme.so.1": library.read_bytes(),
        "lib/libacme_engine.so.1": shared_library(folder / "libacme_engine.so.1").read_bytes(),
        "include/acme/BUILD": b"not Starlark",
        "include/acme/acme.h": b"",
    }


def check_acme_sandbox(sandbox, scratch, command):
    """Every report knows the component, given only the sandbox. `command` runs gpu-sandbox."""
    report = json.loads(command("verify", "--json", "--hashes", sandbox).stdout)
    assert [each["reason"] for each in report["exceptions"]] == ["Acmé's own."]
    assert (sandbox / "include/acme/BUILD").read_text() == "not Starlark"
    assert (sandbox / "lib/libnvJitLink.so.13").exists()
    assert "libacme.so.1\n└── libacme_engine.so.1  (dlopen)" in command("show", sandbox).stdout
    assert "rocket skates" in command("show", sandbox, "--why", "libacme").stdout
    assert "acme.tar" in command("pack", sandbox, "--split=component", "-o", scratch / "t").stdout
    bill = json.loads(command("sbom", sandbox).stdout)["components"]
    [acme] = (
        e for e in bill if {"name": "gpu-sandbox:component", "value": "acme"} in e["properties"]
    )
    assert acme["licenses"] == [{"expression": "MIT"}] and "supplier" not in acme
