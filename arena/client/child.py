"""A child process on plain pipes, whose every answer has a deadline."""

import contextlib
import math
import os
import subprocess
import sys
import threading
import time
from collections.abc import Sequence

from batchmate.arena.client import reaper
from batchmate.common.errors import BatchmateError

MAX_LINE_BYTES = 1 << 20
KEPT_BYTES = 1 << 20
EXIT_SECONDS = 2.0
# Waking this much too late means that we were suspended, and the child most likely with us.
SUSPENSION_SECONDS = 2.0


class EngineError(BatchmateError):
    """A child engine cannot be started, has died, or has broken the protocol."""


class EngineTimeoutError(EngineError):
    """A child engine did not answer in time, and was killed."""


class ChildProcess:
    """One thread talks to it; any may `kill` it.

    Reads block, since Windows cannot wait on a pipe with a time-out and a reader thread would
    double the cost of each answer. A watchdog ends a late read by killing the child.
    """

    def __init__(self, command: Sequence[str]) -> None:
        self.name = command[0]
        pipe = subprocess.PIPE
        try:
            self._process = subprocess.Popen(
                command, bufsize=0, stdin=pipe, stdout=pipe, stderr=pipe, **reaper.OWN_GROUP
            )
        except OSError as error:
            raise EngineError(f"cannot start {self.name}: {error.strerror}") from None
        reaper.watch(self._process.pid)
        assert self._process.stdin and self._process.stdout
        self._input, self._output = self._process.stdin.fileno(), self._process.stdout.fileno()
        self._unread = b"\n"  # Starts with the end of the line before, so that "\nword" finds one.
        self._last_error_line = ""
        self._deadline = self._wake_time = self._seconds_allowed = math.inf
        self._timed_out = self._closed = False
        self._changed = threading.Condition()
        self._listener = threading.Thread(target=self._listen_to_errors, daemon=True)
        self._listener.start()
        threading.Thread(target=self._watch, daemon=True).start()

    def ask(self, request: str, last_word: bytes, seconds: float) -> bytes:
        """Send `request`, and return all up to the end of the line that starts with `last_word`.

        Each line of the answer, the first too, follows a newline.
        """
        self._seconds_allowed, self._deadline = seconds, time.monotonic() + seconds
        if self._deadline < self._wake_time:
            with self._changed:
                self._changed.notify()
        try:
            self._write(request.encode(errors="surrogateescape"))
            return self._read_through(b"\n" + last_word)
        except (OSError, EOFError):
            raise self._explain_silence(last_word.decode(), seconds) from None
        finally:
            self._deadline = math.inf

    def kill(self) -> None:
        with self._changed:
            if not self._closed:
                reaper.kill_group(self._process.pid)
                with contextlib.suppress(OSError):
                    self._process.kill()  # Our own handle has the right to, whatever else failed.
                cancel_waiting(self._input, self._output)

    def close(self, quit_command: bytes = b"") -> None:
        """Give the child a moment to act on `quit_command`, if there is one, and then end it."""
        if self._closed:
            return
        try:
            if quit_command:
                with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                    self._write(quit_command)
                    self._process.wait(EXIT_SECONDS)
        finally:
            with self._changed:
                self.kill()
                self._closed = True
                self._changed.notify()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(EXIT_SECONDS)
            reaper.forget(self._process.pid)
            for pipe in (self._process.stdin, self._process.stdout):
                assert pipe
                pipe.close()

    def _write(self, data: bytes) -> None:
        while data:
            data = data[os.write(self._input, data) :]

    def _read_through(self, marker: bytes) -> bytes:
        text = self._unread
        while (start := text.find(marker)) < 0 or (end := text.find(b"\n", start + 1)) < 0:
            if len(text) > KEPT_BYTES + MAX_LINE_BYTES:
                text = text[-KEPT_BYTES:]
            more = os.read(self._output, 1 << 14)
            if not more:
                raise EOFError
            text += more
        self._unread = text[end:]
        return text[:end]

    def _explain_silence(self, awaited: str, seconds: float) -> EngineError:
        if self._timed_out:
            return EngineTimeoutError(f"{self.name} sent no {awaited} within {seconds:g} s")
        self._listener.join(EXIT_SECONDS)
        detail = f": {self._last_error_line}" if self._last_error_line else ""
        return EngineError(f"{self.name} exited before it sent {awaited}{detail}")

    def _listen_to_errors(self) -> None:
        assert self._process.stderr
        with self._process.stderr as errors:
            while text := errors.read(1 << 14):
                if lines := text.decode(errors="replace").strip().splitlines():
                    self._last_error_line = lines[-1][-300:]

    def _watch(self) -> None:
        with self._changed:
            while not self._closed:
                self._wake_time = math.inf  # Until it is set again, `ask` must wake us.
                self._wake_time = deadline = self._deadline
                remaining = deadline - time.monotonic()
                if remaining > 0:
                    self._changed.wait(None if deadline == math.inf else min(remaining, 3600))
                elif remaining < -SUSPENSION_SECONDS:
                    self._changed.wait(min(self._seconds_allowed, SUSPENSION_SECONDS))
                if remaining <= 0 and self._deadline == deadline:
                    self._timed_out = True
                    self.kill()
                    return


def cancel_waiting(*pipes: int) -> None:
    """On Windows, a process that outlived its launcher is not found, and holds the pipes open."""
    if sys.platform == "win32":
        import ctypes
        import msvcrt

        for pipe in pipes:
            ctypes.windll.kernel32.CancelIoEx(ctypes.c_void_p(msvcrt.get_osfhandle(pipe)), None)
