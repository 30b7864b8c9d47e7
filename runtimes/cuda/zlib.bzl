"""How libz.so.1 is built: zlib-ng in its compatible mode, in portable C, with zlib's whole API.

Only literals may stand here: Python reads this file too.
"""

ZLIB_PACKAGE = {
    "file": "zlib_ng-1.1.0.tar.gz",
    "name": "zlib-ng",
    "sha256": "08a3a8468d4f130e3dc80d28ec42fcc7a878a57dfed616233e791066327d78a3",
    "version": "1.1.0",
}

# Picking code by processor at run time, and a faster CRC that takes long to compile.
ZLIB_UNUSED = [
    "cpu_features.c",
    "crc32_chorba_c.c",
    "functable.c",
]

ZLIB_COPTS = [
    "-std=c11",
    "-O2",
    "-w",
    "-DNDEBUG",
    "-D_GNU_SOURCE",
    "-D_LARGEFILE64_SOURCE=1",
    "-DZLIB_COMPAT",
    "-DWITH_GZFILEOP",
    "-DWITH_ALL_FALLBACKS",
    "-DWITHOUT_CHORBA",
    "-DDISABLE_RUNTIME_CPU_DETECTION",
    "-DHAVE_ATTRIBUTE_ALIGNED",
    "-DHAVE_BUILTIN_ASSUME_ALIGNED",
    "-DHAVE_BUILTIN_CTZ",
    "-DHAVE_BUILTIN_CTZLL",
    "-DHAVE_UNISTD_H",
    "-DHAVE_VISIBILITY_HIDDEN",
    "-DHAVE_VISIBILITY_INTERNAL",
]

# Its version script names symbols that a portable build lacks, which lld would refuse.
ZLIB_LINKOPTS = ["-Wl,--undefined-version"]
