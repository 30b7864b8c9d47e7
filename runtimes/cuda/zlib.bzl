"""How libz.so.1 is built: zlib-ng in its compatible mode, in portable C, with zlib's whole API.

Only literals may stand here: Python reads this file too.
"""

# The files of each unit are compiled as one, which takes much less time. Their macros do not clash
# in these groups and this order; check again, without -w, when the version changes.
ZLIB_UNITS = {
    "common.unit.c": [
        "adler32.c",
        "crc32.c",
        "crc32_braid_comb.c",
        "zutil.c",
        "insert_string_roll.c",
        "infback.c",
        "arch/generic/adler32_c.c",
        "arch/generic/adler32_fold_c.c",
        "arch/generic/crc32_braid_c.c",
        "arch/generic/crc32_fold_c.c",
    ],
    "deflate.unit.c": [
        "compress.c",
        "deflate.c",
        "deflate_fast.c",
        "deflate_huff.c",
        "deflate_medium.c",
        "deflate_quick.c",
        "deflate_rle.c",
        "deflate_slow.c",
        "deflate_stored.c",
        "trees.c",
        "insert_string.c",
        "arch/generic/compare256_c.c",
        "arch/generic/slide_hash_c.c",
    ],
    "gzip.unit.c": [
        "gzlib.c",
        "gzwrite.c",
        "gzread.c",
    ],
    "inflate.unit.c": [
        "uncompr.c",
        "inflate.c",
        "inftrees.c",
        "arch/generic/chunkset_c.c",
    ],
}

ZLIB_COPTS = [
    "-std=c11",
    "-O1",  # It runs as fast as with -O2, and compiles in two thirds of the time.
    "-w",
    # These undo what a framework may set for its whole build: the version script picks the exports.
    "-fno-lto",
    "-fvisibility=default",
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
