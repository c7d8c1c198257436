"""A bare UCI client that shows exactly what the engine prints."""

import queue
import subprocess
import threading

from tests.conftest import BATCHMATE

PATIENCE = 60


class Client:
    def __init__(self, *arguments, command=BATCHMATE, **options):
        self.process = subprocess.Popen(
            [*command, *map(str, arguments)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            **options,
        )
        self._lines = queue.SimpleQueue()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        for line in self.process.stdout:
            self._lines.put(line.decode().rstrip("\r\n"))
        self._lines.put(None)

    def send(self, *lines):
        text = "".join(f"{line}\n" for line in lines)
        self.process.stdin.write(text.encode(errors="surrogateescape"))
        self.process.stdin.flush()

    def until(self, start):
        """The lines up to and with the first that begins with `start`."""
        lines = []
        while not lines or not lines[-1].startswith(start):
            line = self._lines.get(timeout=PATIENCE)
            assert line is not None, (lines, self.process.stderr.read())
            lines.append(line)
        return lines

    def during(self, seconds):
        threading.Event().wait(seconds)
        return [self._lines.get() for _ in range(self._lines.qsize())]

    def ready(self, *lines):
        self.send(*lines, "isready")
        return self.until("readyok")[:-1]

    def go(self, position, limits):
        self.send(f"position {position}", f"go {limits}")
        return self.until("bestmove")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        with self.process:
            self.process.kill()
            self._reader.join()


def best(lines):
    return lines[-1].split()[1]


def notices(lines):
    return [line.removeprefix("info string ") for line in lines if line.startswith("info string")]


def last_infos(lines):
    """The fields of each line in the last set, by name."""
    infos = []
    for line in lines:
        if line.startswith("info depth") and " pv " in line:
            head, pv = line.split(" pv ")
            words = head.replace("score ", "").split()[1:]
            info = {"pv": pv.split()}
            if "wdl" in words:
                at = words.index("wdl")
                info["wdl"] = [int(word) for word in words[at + 1 : at + 4]]
                del words[at : at + 4]
            info |= dict(zip(words[::2], map(int, words[1::2]), strict=True))
            infos = [info] if info["multipv"] == 1 else [*infos, info]
    return infos
