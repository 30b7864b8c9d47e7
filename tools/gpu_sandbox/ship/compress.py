"""Streaming compressors whose bytes depend on neither the thread count nor the size of writes."""

import contextlib
import struct
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import BinaryIO

Write = Callable[[bytes], object]

EXTENSIONS = {"none": ".tar", "gzip": ".tar.gz", "zstd": ".tar.zst"}
_BLOCK = 4 << 20
_STORED = 64
# No name, no time, and an unknown operating system.
_GZIP_HEADER = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"


@contextlib.contextmanager
def compressing(stream: BinaryIO, compression: str, threads: int) -> Iterator[Write]:
    """Yield a function that compresses what it is given into `stream`."""
    if compression == "none":
        yield stream.write
    elif compression == "gzip":
        with ThreadPoolExecutor(threads) as pool:
            writer = _GzipWriter(stream, pool, backlog=threads + 1)
            yield writer.write
            writer.finish()
    else:
        import zstandard

        # zstd gives the same bytes for any count of workers from one up, and others for none.
        context = zstandard.ZstdCompressor(level=3, threads=threads, write_checksum=True)
        frame = context.stream_writer(stream, closefd=False)
        yield frame.write
        frame.flush(zstandard.FLUSH_FRAME)


class _GzipWriter:
    """One gzip member, made of blocks of a fixed size that are deflated side by side."""

    def __init__(self, stream: BinaryIO, pool: ThreadPoolExecutor, backlog: int) -> None:
        from isal import isal_zlib

        self._zlib = isal_zlib
        self._stream, self._pool, self._backlog = stream, pool, backlog
        self._waiting = bytearray()
        self._blocks: deque[Future[bytes]] = deque()
        self._crc = self._size = 0
        stream.write(_GZIP_HEADER)

    def write(self, data: bytes) -> None:
        self._crc = self._zlib.crc32(data, self._crc)
        self._size += len(data)
        self._waiting += data
        while len(self._waiting) >= _BLOCK:
            block, self._waiting = self._waiting, self._waiting[_BLOCK:]
            del block[_BLOCK:]
            self._blocks.append(self._pool.submit(self._deflate, block, self._zlib.Z_SYNC_FLUSH))
            if len(self._blocks) > self._backlog:
                self._stream.write(self._blocks.popleft().result())

    def finish(self) -> None:
        last = self._deflate(self._waiting, self._zlib.Z_FINISH)
        self._stream.writelines(block.result() for block in self._blocks)
        self._stream.write(last + struct.pack("<II", self._crc, self._size & 0xFFFFFFFF))

    def _deflate(self, block: bytearray, flush: int) -> bytes:
        # Started with no history, ISA-L lets a memory address into its hash table, and a rare run
        # then gives other bytes. So the block opens with stored bytes.
        head = bytes(block[:_STORED])
        stored = struct.pack("<BHH", 0, len(head), len(head) ^ 0xFFFF) + head
        # Level 3 is hardly smaller, and its bytes vary with the processor's vector instructions.
        deflater = self._zlib.compressobj(1, wbits=-self._zlib.MAX_WBITS, zdict=head)
        return stored + deflater.compress(memoryview(block)[_STORED:]) + deflater.flush(flush)
