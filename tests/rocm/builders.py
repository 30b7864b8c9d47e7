"""Small stand-ins for ROCm's files. None of this GPU code does anything."""

import struct
import tempfile
from pathlib import Path

import msgpack

from tests.support import compile_c, run, shared_library

BUNDLER = "clang-offload-bundler-19"
HOST = "host-x86_64-unknown-linux-gnu-"
NEW_ENOUGH = 'const char *name = "amd_comgr_action_info_set_bundle_entry_ids hipModuleLoad";'
MACHINES = {
    "gfx906": 0x2F,
    "gfx90a": 0x3F,
    "gfx942": 0x4C,
    "gfx1010": 0x33,
    "gfx1030": 0x36,
    "gfx1100": 0x41,
    "gfx1154": 0x57,
    "gfx1170": 0x5D,
    "gfx1171": 0x5E,
    "gfx1172": 0x5C,
    "gfx1310": 0x50,
    "gfx11-generic": 0x54,
    "gfx11-7-generic": 0x62,
    "gfx13-generic": 0x63,
}
XNACK = {"": 0x100, "xnack-": 0x200, "xnack+": 0x300}


def put(path, contents):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return path


def listing(folder):
    return sorted(str(p.relative_to(folder)) for p in folder.rglob("*") if not p.is_dir())


def code_object(target, kernels=("kernel",)):
    """An ELF file with a code object's header and dynamic symbols."""
    processor, _, xnack = target.partition(":")
    strings, symbols = b"\0", bytes(24)
    for name in (f"{kernel}{suffix}" for kernel in kernels for suffix in ("", ".kd")):
        symbols += struct.pack("<IBBHQQ", len(strings), 0x11, 3, 1, 0, 0)
        strings += name.encode() + b"\0"
    section = struct.Struct("<IIQQQQIIQQ")
    sections = (
        bytes(64)
        + section.pack(0, 11, 2, 0, 64, len(symbols), 2, 1, 8, 24)
        + section.pack(0, 3, 2, 0, 64 + len(symbols), len(strings), 0, 0, 1, 0)
    )
    flags = MACHINES[processor] | XNACK[xnack]
    table = 64 + len(symbols) + len(strings)
    header = struct.pack("<HHIQQQIHHHHHH", 3, 224, 1, 0, 0, table, flags, 64, 56, 0, 64, 3, 2)
    return b"\x7fELF\x02\x01\x01\x40\x02" + bytes(7) + header + symbols + strings + sections


def compiled(path, target, *flags, link=True):
    """A real code object from Clang, with the kernel `answer`."""
    command = ["clang-19", "--target=amdgcn-amd-amdhsa", f"-mcpu={target}", "-nogpulib", *flags]
    source = "kernel void answer(global int *out) { *out = 42; }"
    unlinked = path.with_suffix(".o") if link else path
    run(*command, "-O1", "-c", "-x", "cl", "-", "-o", unlinked, input=source)
    if link:
        run("ld.lld-19", "-shared", unlinked, "-o", path)
        unlinked.unlink()
    return path


def entry(target):
    return f"hipv4-amdgcn-amd-amdhsa--{target}"


def bundled(path, objects, *flags):
    path.parent.mkdir(exist_ok=True)
    targets = ",".join([HOST.rstrip("-"), *map(entry, objects)])
    inputs = [f"--input={each}" for each in ("/dev/null", *objects.values())]
    run(BUNDLER, "--type=o", f"--targets={targets}", *inputs, f"--output={path}", *flags)
    return path


def unbundled(path, target):
    """The code object for `target`, as Clang's bundler reads it."""
    with tempfile.NamedTemporaryFile() as output:
        arguments = [f"--input={path}", f"--targets={entry(target)}", f"--output={output.name}"]
        said = run(BUNDLER, "--unbundle", "--type=o", "--verbose", *arguments).stderr
        assert not path.read_bytes().startswith(b"CCOB") or "Hashes match: Yes" in said
        return Path(output.name).read_bytes()


def on(processor, compute_units=None):
    """The predicate of a GPU's row."""
    value = {"type": "Processor", "value": processor}
    if compute_units:
        value = {"type": "And", "value": [value, {"type": "CUCount", "value": compute_units}]}
    return {"type": "AMDGPU", "value": value}


ANY = {"type": "TruePred"}


def hardware(*rows):
    """The top of an index, from pairs of predicate and node."""
    return {
        "type": "Hardware",
        "rows": [{"predicate": p, "library": by_problem(n)} for p, n in rows],
    }


def by_problem(node):
    problem = {"type": "Problem", "rows": [{"predicate": {"type": "TypesEqual"}, "library": node}]}
    return {
        "type": "ProblemMap",
        "property": {"type": "OperationIdentifier"},
        "map": {"C": problem},
    }


def matching(*numbers):
    table = [{"key": [number, 64, 64], "index": number, "speed": 0.1} for number in numbers]
    return {"type": "Matching", "properties": [{"type": "FreeSizeA", "index": 9}], "table": table}


def placeholder(prefix):
    return {"type": "Placeholder", "value": prefix}


def index(library, numbers=()):
    """An index whose solution N has the kernel `kN`."""
    solutions = [{"name": f"k{n}", "hardwarePredicate": ANY, "index": n} for n in numbers]
    return msgpack.packb({"solutions": solutions, "library": library})


def decoded(path):
    return msgpack.unpackb(path.read_bytes(), strict_map_key=False)


def single_file_library(folder):
    """rocBLAS 5's layout. gfx1010 has no row, only the fallback solution 9."""
    tree = hardware(
        (on("gfx90a", 104), matching(0)),
        (on("gfx1030"), matching(1, 2)),
        (on("gfx90a"), matching(3, 4)),
        (ANY, matching(9)),
    )
    put(folder / "TensileLibrary.dat", index(tree, [0, 1, 2, 3, 4, 9]))
    put(folder / "TensileLibrary_gfx1030.co", code_object("gfx1030", ["k1", "k2"]))
    put(folder / "TensileLibrary_gfx90a.co", code_object("gfx90a", ["k0", "k3", "k4"]))
    for target in ("gfx1010", "gfx1030", "gfx90a:xnack+", "gfx90a:xnack-"):
        put(
            folder / f"Kernels.so-000-{target.replace(':', '-')}.hsaco", code_object(target, ["k9"])
        )
    return folder


def lazy_library(folder):
    """The lazy layout. gfx1030's part has a name that suggests another GPU."""
    fallback = (ANY, placeholder("TensileLibrary_SS_fallback"))
    put(folder / "TensileLibrary_SS_fallback.dat", index(matching(9), [9]))
    for target in ("gfx1010", "gfx1030", "gfx90a:xnack+", "gfx90a:xnack-"):
        name = f"TensileLibrary_SS_fallback_{target.replace(':', '-')}.hsaco"
        put(folder / name, code_object(target, ["k9"]))
    put(folder / "TensileLibrary_lazy_gfx1010.dat", index(hardware(fallback)))
    for number, (gpu, part) in enumerate([("gfx90a", "SS_gfx90a"), ("gfx1030", "DD_gfx90a")]):
        prefix = f"TensileLibrary_{part}"
        root = hardware((on(gpu), placeholder(prefix)), fallback)
        put(folder / f"TensileLibrary_lazy_{gpu}.dat", index(root))
        put(folder / f"{prefix}.dat", index(matching(number), [number]))
        put(folder / f"{prefix}.co", code_object(gpu, [f"k{number}"]))
    return folder


def fake_rocm(prefix, libdir="lib"):
    """A tree shaped like AMD's, of fake libraries: rocBLAS needs HIP, which needs a helper."""
    lib = prefix / libdir
    runpath = "-Wl,--enable-new-dtags,-rpath,/opt/rocm-6.1.0/lib"
    helper = shared_library(
        prefix / "lib/llvm/lib/libhelper.so.3", "int helper(void) { return 6; }"
    )
    hip = shared_library(
        lib / "libamdhip64.so.6",
        "#include <dlfcn.h>\nint helper(void); int hip(void) { return helper(); }\n"
        'void *comgr(void) { return dlopen("libamd_comgr.so", RTLD_NOW); }',
        helper,
        runpath,
        "-Wl,-z,execstack",
    )
    shared_library(lib / "libamd_comgr.so.2")
    shared_library(lib / "libunrelated.so.1")
    blas = shared_library(
        lib / "librocblas.so.4", "int hip(void); int blas(void) { return hip(); }", hip, runpath
    )
    blas.rename(lib / "librocblas.so.4.1.60100")
    (lib / "librocblas.so.4").symlink_to("librocblas.so.4.1.60100")
    (lib / "librocblas.so").symlink_to("librocblas.so.4")
    single_file_library(lib / "rocblas/library")
    compile_c(
        lib / "rocfft/1.0/helper",
        "int hip(void); int main(void) { return hip() - 6; }",
        hip,
        f"-Wl,-rpath-link,{helper.parent}",
        runpath,
    )
    put(prefix / ".info/version", "6.1.0-82\n")
    put(prefix / "amdgcn/bitcode/ocml.bc", "BC")
    put(prefix / "include/rocblas/rocblas.h", "int blas(void);\n")
    put(prefix / "share/doc/rocblas/LICENSE.md", "MIT\n")
    put(prefix / "share/aiter/a.co", code_object("gfx942"))
    put(
        lib / "cmake/rocblas/rocblas-config.cmake",
        f'set(ROCBLAS_LIBRARY "/opt/rocm-6.1.0/{libdir}/librocblas.so.4.1.60100")\n',
    )
    return prefix


def pretend_new_enough(prefix):
    """Replace the libraries of `fake_rocm` by fakes that claim to read compressed bundles."""
    for name in ("libamdhip64.so.6", "libamd_comgr.so.2"):
        shared_library(prefix / "lib" / name, NEW_ENOUGH + "int hip(void) { return 6; }")
    shared_library(prefix / "lib/librocblas.so.4", NEW_ENOUGH)


def debian_package(path, tree, name="fake-rocm", version="1:6.1-2", compression="xz"):
    """Pack the folder `tree` with dpkg-deb."""
    control = f"Package: {name}\nVersion: {version}\nArchitecture: amd64\n"
    put(tree / "DEBIAN/control", control + "Maintainer: Tests\nDescription: Fake\n")
    (tree / "DEBIAN").chmod(0o755)
    path.parent.mkdir(parents=True, exist_ok=True)
    run("dpkg-deb", f"-Z{compression}", "-z1", "--root-owner-group", "--build", tree, path)
    return path
