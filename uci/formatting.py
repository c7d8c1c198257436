"""Writes the engine's lines."""

from collections.abc import Iterator

from batchmate.engine.options import Option
from batchmate.engine.report import Report


def option_line(option: Option, value: object) -> str:
    """Clients do not send a value that equals the default, so the one in force is listed."""
    line = f"option name {option.name} type {option.kind}"
    if option.kind == "button":
        return line
    if option.kind == "check":
        return f"{line} default {str(value).lower()}"
    if option.kind == "spin":
        return f"{line} default {value} min {option.low} max {option.high}"
    if option.kind == "combo":
        return f"{line} default {value}" + "".join(f" var {word}" for word in option.choices)
    return f"{line} default {(value if isinstance(value, str) else option.default) or '<empty>'}"


def notice_line(text: str) -> str:
    return "info string " + "".join(letter if letter.isprintable() else " " for letter in text)


def info_lines(report: Report, *, wdl: bool) -> Iterator[str]:
    for rank, variation in enumerate(report.variations, start=1):
        score = f"cp {variation.centipawns}" if variation.mate is None else f"mate {variation.mate}"
        if not variation.pv:
            yield f"info depth 0 score {score}"
            return
        if wdl:
            score += " wdl {} {} {}".format(*variation.wdl)
        yield (
            f"info depth {report.depth} seldepth {report.seldepth} multipv {rank} score {score} "
            f"nodes {report.nodes} nps {report.nps} hashfull {report.hashfull} "
            f"tbhits {report.tbhits} time {int(1000 * report.seconds)} pv {' '.join(variation.pv)}"
        )


def move_stats_lines(report: Report) -> Iterator[str]:
    """In Lc0's layout, worst move first, which is what Nibbler reads."""
    for rank, line in reversed(list(enumerate(report.lines))):
        moves_left = "" if line.moves_left is None else f"(M: {line.moves_left:5.1f}) "
        yield (
            f"info string {line.move:5} ({rank:<4}) N: {line.visits:7} (+ 0) "
            f"(P: {100 * line.prior:5.2f}%) (WL: {line.q:8.5f}) (D: {line.draw:5.3f}) "
            f"{moves_left}(Q: {line.q:8.5f})"
        )


def bestmove_line(report: Report) -> str:
    if not report.pv:
        return "bestmove (none)"
    return "bestmove " + " ponder ".join(report.pv[:2])
