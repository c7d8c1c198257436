"""Putting a suite's problems to the engine, and marking its answers."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from batchmate.arena.analysis.analyst import Analyst
from batchmate.arena.analysis.suite import Problem
from batchmate.board.game import Game
from batchmate.common.errors import PositionError
from batchmate.engine.report import Variation


@dataclass(frozen=True)
class SuiteAnswer:
    problem: Problem
    line: Variation
    nodes: int
    seconds: float

    @property
    def move(self) -> str:
        return self.line.pv[0]

    @property
    def points(self) -> int:
        return self.problem.points.get(self.move, 0)

    @property
    def most_points(self) -> int:
        return max(self.problem.points.values(), default=0)

    @property
    def announces_mate(self) -> bool:
        """For the side that `dm` names, at any distance, and with a line that mates."""
        mate, wanted = self.line.mate or 0, self.problem.mate or 0
        return mate * wanted > 0 and _ends_in_mate(self.problem.game, self.line)

    @property
    def finds_mate(self) -> bool:
        return self.announces_mate and abs(self.line.mate or 0) <= abs(self.problem.mate or 0)

    @property
    def solved(self) -> bool | None:
        """None if the position asks nothing."""
        problem = self.problem
        if not problem.is_test:
            return None
        is_best = self.move in problem.best if problem.best else self.points == self.most_points
        return is_best and self.move not in problem.avoid and (self.finds_mate or not problem.mate)

    @property
    def contradiction(self) -> str | None:
        """Why the suite and the announced mate cannot both be right. A longer mate can be."""
        mate, wanted = self.line.mate, self.problem.mate
        if not mate:
            return None
        if not _ends_in_mate(self.problem.game, self.line):
            return f"the line announced as #{mate} is no such mate"
        if wanted and mate * wanted < 0:
            return f"#{mate} is a mate for the other side than dm {wanted}"
        if wanted and abs(mate) < abs(wanted):
            return f"#{mate} is shorter than dm {wanted}"
        return None


def _ends_in_mate(start: Game, line: Variation) -> bool:
    mate = line.mate or 0
    game = start.copy()
    try:
        for move in line.pv:
            game.push(move)
    except PositionError:
        return False
    return (
        len(line.pv) == (2 * mate - 1 if mate > 0 else -2 * mate) and game.ending() == "checkmate"
    )


def solve(analyst: Analyst, problems: Sequence[Problem]) -> Generator[SuiteAnswer, None, None]:
    with closing(analyst.search_each(problem.game for problem in problems)) as reports:
        for problem, report in zip(problems, reports, strict=True):
            yield SuiteAnswer(problem, report.variations[0], report.nodes, report.seconds)


def figures(answers: list[SuiteAnswer]) -> dict[str, Any]:
    """All that is known of a run, as `--json` prints it."""
    return {
        "solved": sum(bool(answer.solved) for answer in answers),
        "total": sum(answer.problem.is_test for answer in answers),
        "points": sum(answer.points for answer in answers),
        "max_points": sum(answer.most_points for answer in answers),
        "mates": _mates_by_length(answers),
        "contradictions": sum(answer.contradiction is not None for answer in answers),
        "positions": list(map(_record, answers)),
    }


def _mates_by_length(answers: list[SuiteAnswer]) -> list[dict[str, int]]:
    groups: dict[int, list[SuiteAnswer]] = {}
    for answer in answers:
        if answer.problem.mate:
            groups.setdefault(answer.problem.mate, []).append(answer)
    return [
        {
            "dm": length,
            "total": len(group),
            "announced": sum(answer.announces_mate for answer in group),
            "within_dm": sum(answer.finds_mate for answer in group),
            "shorter": sum(answer.finds_mate and answer.line.mate != length for answer in group),
        }
        for length, group in sorted(groups.items())
    ]


def _record(answer: SuiteAnswer) -> dict[str, Any]:
    problem, line = answer.problem, answer.line
    return {
        "id": problem.name,
        "fen": problem.game.fen(),
        "move": answer.move,
        "cp": line.centipawns if line.mate is None else None,
        "mate": line.mate,
        "pv": line.pv,
        "solved": answer.solved,
        "points": answer.points if problem.points else None,
        "contradiction": answer.contradiction,
        "nodes": answer.nodes,
        "seconds": round(answer.seconds, 4),
    }
