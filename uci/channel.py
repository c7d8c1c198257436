"""The two pipes to the client, and the log of what passes through them."""

import contextlib
import os
import sys
import threading
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Self, TextIO

from batchmate.common.errors import OptionError
from batchmate.common.text import decode
from batchmate.uci.formatting import notice_line

MAX_LINE_LENGTH = 1 << 20


class Channel:
    def __init__(self, source: TextIO, sink: TextIO) -> None:
        self._source, self._sink = source, sink
        self._lock = threading.Lock()
        self._log: TextIO | None = None

    @classmethod
    def take_standard_streams(cls) -> Self:
        """Keep stdin and stdout for UCI alone: what any library prints goes to stderr."""
        sys.stdout.flush()
        source = os.fdopen(os.dup(0), encoding="utf-8", errors="surrogateescape")
        sink = os.fdopen(os.dup(1), "w", encoding="utf-8", errors="replace")
        os.dup2(2, 1)
        # On Windows, loading a DLL that looks at stdin hangs while another thread is reading it.
        with Path(os.devnull).open() as nothing:
            os.dup2(nothing.fileno(), 0)
        return cls(source, sink)

    def lines(self) -> Iterator[str]:
        """Yield each line that is not blank. Of one that is too long, just the first word."""
        while line := self._read_line():
            if len(line) == MAX_LINE_LENGTH and not line.endswith("\n"):
                self.notify(f"error: a line may be at most {MAX_LINE_LENGTH} characters long")
                while (rest := self._read_line()) and rest[-1] != "\n":
                    pass
                line = "".join(line[:100].split()[:1]) + " ?"
            line = decode(line.encode(errors="surrogateescape"))  # Cute Chess sends Latin-1.
            if "\0" in line[:4]:
                self.notify("error: the input is UTF-16, or not text; send UTF-8")
            # Each file that is piped in may start with a byte-order mark, and end with Ctrl-Z.
            elif line := line.strip("\ufeff\x1a").strip():
                with self._lock:
                    self._record(">", line)
                yield line

    def _read_line(self) -> str:
        try:
            return self._source.readline(MAX_LINE_LENGTH)
        except OSError:  # A terminal that has hung up has no more to say.
            return ""

    def send(self, *lines: str) -> None:
        # If the client has gone, its end of stdin closes too, and that ends the engine.
        with self._lock, contextlib.suppress(OSError):
            self._sink.write("".join(f"{line}\n" for line in lines))
            self._sink.flush()
            self._record("<", *lines)

    def notify(self, text: str) -> None:
        self.send(notice_line(text))

    def log_to(self, path: str) -> None:
        try:
            log = Path(path).open("a", encoding="utf-8", errors="replace") if path else None  # noqa: SIM115
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", error)
            raise OptionError(f"LogFile: cannot write {path}: {reason}") from error
        with self._lock, contextlib.suppress(OSError):
            old, self._log = self._log, log
            if old:
                old.close()

    def _record(self, direction: str, *lines: str) -> None:
        if self._log:
            stamp = datetime.now().isoformat(" ", "milliseconds")
            with contextlib.suppress(OSError):  # A full disk must not stop play.
                self._log.writelines(f"{stamp} {direction} {line}\n" for line in lines)
                self._log.flush()
