"""Reading a file from front to back, decompressed if its name ends in `.zst`."""

import io
import stat
from pathlib import Path
from typing import TYPE_CHECKING

import zstandard

from batchmate.common.errors import DataError

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

LEAST_READ = 8 << 10
COMPRESSED_READ = 512  # Small, because each of these bytes can become 32 KiB.
LARGEST_WINDOW = 1 << zstandard.WINDOWLOG_MAX  # as `zstd --long=31` writes


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() == ".zst"


class FileStream(io.RawIOBase):
    """Opens its file only for each read, so that thousands can be mixed at once.

    Damaged compression ends the stream early, and sets `fault`.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.offset = 0  # of the next byte, once decompressed
        self.fault: str | None = None
        self._status = path.stat()
        if not stat.S_ISREG(self._status.st_mode):
            raise DataError(f"{path} is not a regular file")
        self._buffer = memoryview(b"")
        self._disk_offset = 0
        self._frame: zstandard.ZstdDecompressionObj | None = None
        self._decompressor = (
            zstandard.ZstdDecompressor(max_window_size=LARGEST_WINDOW)
            if is_compressed(path)
            else None
        )

    @property
    def disk_bytes_used(self) -> int:
        return self._disk_offset if self._decompressor else self.offset

    def peek(self, size: int) -> memoryview:
        """The next `size` bytes, or fewer where the stream ends."""
        if len(self._buffer) < size and self._disk_offset < self._status.st_size and not self.fault:
            # Reading no less than is held keeps the copying linear.
            wanted = max(size - len(self._buffer), len(self._buffer), LEAST_READ)
            self._buffer = memoryview(b"".join([self._buffer, *self._read_more(wanted)]))
        return self._buffer[:size]

    def drop(self, size: int) -> None:
        """Pass over bytes, without reading them if the file is not compressed."""
        if self._decompressor:
            size = len(self.peek(size))
        else:
            size = min(size, self._status.st_size - self.offset)
            self._disk_offset = max(self._disk_offset, self.offset + size)
        self.offset += size
        self._buffer = self._buffer[size:]
        if len(self._buffer) < size:
            self._buffer = memoryview(bytes(self._buffer))  # Frees what was passed over.

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        target = memoryview(buffer)
        data = self.peek(len(target))
        target[: len(data)] = data
        self.drop(len(data))
        return len(data)

    def _read_more(self, wanted: int) -> list[bytes]:
        pieces = []
        with self.path.open("rb") as file:
            now = self.path.stat()
            if (now.st_size, now.st_mtime_ns) != (self._status.st_size, self._status.st_mtime_ns):
                raise DataError(f"{self.path} changed while it was being read")
            file.seek(self._disk_offset)
            while wanted > 0 and not self.fault:
                left = self._status.st_size - self._disk_offset
                data = file.read(min(COMPRESSED_READ if self._decompressor else wanted, left))
                if not data:
                    break
                self._disk_offset += len(data)
                pieces.append(self._decompress(data))
                wanted -= len(pieces[-1])
        return pieces

    def _decompress(self, data: bytes) -> bytes:
        """Frame by frame, because zstandard's own readers take a cut-short frame for the end."""
        if not self._decompressor:
            return data
        pieces = []
        try:
            while data:
                self._frame = self._frame or self._decompressor.decompressobj()
                pieces.append(self._frame.decompress(data))
                data = self._frame.unused_data
                if self._frame.eof:
                    self._frame = None
        except zstandard.ZstdError as error:
            self.fault = f"the compression is damaged, or is not zstd ({error})"
        else:
            if self._frame and self._disk_offset == self._status.st_size:
                self.fault = "the compressed file is cut short"
        return b"".join(pieces)
