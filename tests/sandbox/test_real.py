import json
import sys

import pytest

from gpu_sandbox import elf
from tests.support import TOOLS, cli, compile_c, run, shared_library
from tests.support.sandboxes import check_curand_sandbox
from tests.support.toy_cuda import sha256

pytestmark = pytest.mark.real

ZLIB_USER = r"""
void *dlopen(const char *, int), *dlsym(void *, const char *);
int puts(const char *), memcmp(const void *, const void *, unsigned long);
void exit(int);
typedef int convert(char *, unsigned long *, const char *, unsigned long);
__asm__(".symver dlopen,dlopen@GLIBC_2.2.5\n.symver dlsym,dlsym@GLIBC_2.2.5");
static char plain[100000] = "text", packed[100000], again[100000];
__attribute__((force_align_arg_pointer)) void _start(void) {
  void *z = dlopen(LIBRARY, 2);
  unsigned long size = sizeof packed, back = sizeof again;
  if (!z || ((convert *)dlsym(z, "compress"))(packed, &size, plain, sizeof plain)) exit(1);
  if (((convert *)dlsym(z, "uncompress"))(again, &back, packed, size)) exit(2);
  exit(size > 1000 || memcmp(plain, again, sizeof plain));
}
"""


def test_it_is_complete_and_needs_what_the_plugin_needs(real_sandbox):
    report = json.loads(cli("verify", "--hashes", "--json", real_sandbox).stdout)
    assert report["needs"]["glibc"] == "2.27" and report["left_out"] == {}
    assert len({each["path"] for each in report["exceptions"]}) == 7


def test_what_is_in_and_what_is_out(real_sandbox):
    names = {path.name for path in (real_sandbox / "lib").iterdir()}
    assert {"libnvvm.so.4", "libnvtx3interop.so.1", "libz.so.1"} <= names
    assert not [
        n
        for n in names
        if any(word in n for word in (".alt", "Mg", "nvblas", "fftw")) or n.endswith(".a")
    ]
    assert not [path for path in real_sandbox.rglob("*") if path.is_symlink()]


def test_zlib_runs_on_glibc_2_17(real_sandbox, tmp_path):
    old = TOOLS / "x86_64-conda-linux-gnu/sysroot/lib64"
    library = f'-DLIBRARY="{real_sandbox}/lib/libz.so.1"'
    program = compile_c(
        tmp_path / "user",
        ZLIB_USER,
        library,
        "-nostdlib",
        "-fno-stack-protector",
        old / "libdl.so.2",
        old / "libc.so.6",
        f"-Wl,-rpath-link,{old}",
    )
    assert (
        run(old / "ld-linux-x86-64.so.2", "--library-path", old, program, check=False).returncode
        == 0
    )


def test_zlib_can_serve_the_whole_process(real_sandbox):
    def exports(path):
        return {(s.name, s.version) for s in elf.symbols(path) if s.defined and s.name != s.version}

    bundled = real_sandbox / "lib/libz.so.1"
    host = run("gcc", "-print-file-name=libz.so.1").stdout.strip()
    assert exports(host) - exports(bundled) == set()
    script = """import zlib, gzip
data = bytes(range(256)) * 9000
assert gzip.decompress(gzip.compress(data)) == data
print(zlib.ZLIB_RUNTIME_VERSION, zlib.crc32(b"123456789"), zlib.adler32(b"Wikipedia"))"""
    version, *sums = run(
        sys.executable, "-c", script, env={"LD_PRELOAD": str(bundled)}
    ).stdout.split()
    assert version.endswith("zlib-ng") and [*map(int, sums)] == [0xCBF43926, 0x11E60398]


def test_a_cuda_12_runtime_beside_the_real_plugin(real_sandbox, tmp_path):
    shared_library(tmp_path / "lib/libcudart.so.12")
    for path in ("lib/libpjrt_cuda.so", "lib/libzmlxcuda.so.0", "bin", "nvvm"):
        (tmp_path / path).symlink_to(real_sandbox / path)
    result = cli("verify", tmp_path, check=False)
    assert result.returncode == 1
    assert (
        "libpjrt_cuda.so: is for CUDA 13, but lib/libcudart.so.12 is for CUDA 12" in result.stdout
    )


def test_the_vendors_files_and_the_plugin_are_those_of_the_first_release(real_sandbox):
    files = json.loads((real_sandbox / "manifest.json").read_text())["files"]
    compiled = ("gpu_sandbox", "zlib1g")
    listing = "".join(
        f"{e['sha256']} {p}\n" for p, e in files.items() if e["component"] not in compiled
    )
    assert (
        sha256(listing.encode())
        == "5147d65d10324462dbf33a84a8aa4ade14d988aa28845a221ac08a869f805ad1"
    )


def test_curand_alone(tmp_path):
    out = tmp_path / "out"
    cli("assemble", "--components", "libcurand", "--without", "libpjrt_cuda", "--out", out)
    check_curand_sandbox(out)
