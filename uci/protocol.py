"""The conversation. One thread reads, and answers what cannot wait; another does all the rest."""

import queue
import reprlib
import threading
import time
from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING

from batchmate.common.errors import OptionError, PositionError, explain
from batchmate.engine.limits import Control
from batchmate.engine.options import OPTIONS, Options, OutOfRangeError, find_option
from batchmate.engine.report import Report
from batchmate.uci import formatting
from batchmate.uci.channel import Channel
from batchmate.uci.parsing import Go, parse_go, parse_position, parse_setoption

if TYPE_CHECKING:
    from batchmate.engine.fail_safe import FailSafePlayer

QUIT_WAIT = 1.0  # for a last `bestmove`; clients kill an engine two seconds after `quit`


class Protocol:
    def __init__(self, channel: Channel, options: Options, name: str) -> None:
        self._channel, self._options, self._name = channel, options, name
        self._launch_options = options
        self._debugging = False
        self._description: list[str] = []
        self._tasks: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._unanswered: dict[Control, Go] = {}
        self._last_answer_at = 0.0

    @cached_property
    def _player(self) -> "FailSafePlayer":
        from batchmate.engine.fail_safe import FailSafePlayer  # Too slow for before `uciok`.

        return FailSafePlayer(self._launch_options, self._channel.notify)

    def run(self) -> None:
        """Return at `quit` or the end of input. The other thread may still be busy loading."""
        worker = threading.Thread(target=self._work, daemon=True)
        worker.start()
        try:
            for line in self._channel.lines():
                command, *rest = line.split(maxsplit=1)
                if command.lower() == "quit":
                    break
                self._dispatch(command.lower(), "".join(rest))
        finally:
            self._dispatch("stop", "")
            self._tasks.put(None)
            worker.join(QUIT_WAIT)

    def _dispatch(self, command: str, text: str) -> None:
        unanswered = self._unanswered.copy()
        match command:
            case "stop":
                for control in unanswered:
                    control.stop()
            case "ponderhit":
                for control in unanswered:
                    control.ponder_hit()
            case "isready" if not all(control.stopped for control in unanswered):
                self._channel.send("readyok")
            case "isready":
                self._tasks.put(self._get_ready)
            case "go":
                # Searches with a limit take turns, but one without would never give way.
                for control, earlier in unanswered.items():
                    if earlier.infinite or control.pondering:
                        control.stop()
                go = parse_go(text)
                control = Control(ponder=go.ponder)
                self._unanswered[control] = go
                self._tasks.put(partial(self._go, go, control))
            case "uci":
                self._tasks.put(self._introduce)
            case "setoption":
                self._tasks.put(partial(self._set_option, text))
            case "position":
                self._tasks.put(partial(self._set_position, text))
            case "ucinewgame":
                self._tasks.put(lambda: self._player.forget())
            case "debug":
                self._tasks.put(partial(self._set_debugging, text.lower() == "on"))
            case "register":
                pass
            case _:
                self._channel.notify(f"unknown command {reprlib.repr(command)}")

    def _work(self) -> None:
        while task := self._tasks.get():
            try:
                task()
            except Exception as error:
                self._complain(error)

    def _complain(self, error: BaseException) -> None:
        self._channel.notify(f"error: {explain(error)}")

    def _introduce(self) -> None:
        self._channel.send(
            f"id name {self._name}",
            "id author the Batchmate project",
            *(formatting.option_line(option, self._options[option.name]) for option in OPTIONS),
            "uciok",
        )

    def _set_debugging(self, debugging: bool) -> None:
        from batchmate.engine.fingerprint import build_fingerprint

        self._debugging, self._description = debugging, []
        if debugging:
            self._channel.notify(f"build: {build_fingerprint()}")

    def _prepare(self, *, on_clock: bool) -> None:
        self._options = self._player.prepare(self._options, on_clock=on_clock)
        if self._debugging and self._description != (description := self._player.describe()):
            self._description = description
            for line in description:
                self._channel.notify(line)

    def _get_ready(self) -> None:
        try:
            self._prepare(on_clock=False)
        finally:
            self._channel.send("readyok")

    def _set_option(self, text: str) -> None:
        name, value = parse_setoption(text)
        option = find_option(name)
        if option.name == "LogFile":
            self._channel.log_to(value)
        elif option.name == "Clear Hash":
            self._player.forget()
        try:
            self._options = self._options.changed({name: value})
        except OutOfRangeError as error:
            self._options = self._options.changed({name: error.nearest})
            raise OptionError(f"{error}; using {error.nearest}") from None

    def _set_position(self, text: str) -> None:
        self._player.drop_position()
        self._player.set_position(*parse_position(text), chess960=self._options["UCI_Chess960"])

    def _go(self, go: Go, control: Control) -> None:
        if control.clock_started_at is not None:
            control.clock_started_at = max(control.clock_started_at, self._last_answer_at)
        if go.faults:
            self._channel.notify(f"go: {go.faults[0]}")
        report = Report()
        try:
            self._prepare(on_clock=go.limits.is_timed)
            chess960 = self._options["UCI_Chess960"]
            report = self._player.think(go.limits, control, self._report, chess960=chess960)
        except PositionError as error:
            self._complain(error)
        finally:
            if report.error:
                self._complain(report.error)
            self._report(report)
            while not control.stopped and (go.infinite or control.pondering):
                control.changed.wait()
                control.changed.clear()
            if go.ponder:
                self._report(report)  # Clients ignore what was said before `ponderhit`.
            del self._unanswered[control]
            self._last_answer_at = time.perf_counter()
            self._channel.send(formatting.bestmove_line(report))

    def _report(self, report: Report) -> None:
        stats = formatting.move_stats_lines(report) if self._options["VerboseMoveStats"] else ()
        self._channel.send(*stats, *formatting.info_lines(report, wdl=self._options["UCI_ShowWDL"]))
