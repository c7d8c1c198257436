"""A suite's results as a table and a summary."""

from collections.abc import Iterable, Sequence

from batchmate.arena.analysis.solving import Answer, figures

VERDICTS = {True: "solved", False: "FAILED", None: ""}


def table(answers: list[Answer]) -> str:
    return _columns([("id", "wanted", "move", "score", "nodes", "result"), *map(_row, answers)])


def summary(answers: list[Answer]) -> str:
    found, parts = figures(answers), []
    if found["mates"]:
        rows = [list(map(str, row.values())) for row in found["mates"]]
        parts.append(_columns([("dm", "positions", "announced", "within dm", "shorter"), *rows]))
        announced, total = (
            sum(row[key] for row in found["mates"]) for key in ("announced", "total")
        )
        parts.append(f"mates announced: {announced} of {total}")
    if found["mates"] or found["contradictions"]:
        parts.append(f"contradictions: {found['contradictions']}")
        parts += [f"  {a.problem.name}: {a.contradiction}" for a in answers if a.contradiction]
    if found["max_points"]:
        parts.append(f"points: {found['points']} of {found['max_points']}")
    return "\n".join([*parts, f"solved: {found['solved']} of {found['total']}"])


def _row(answer: Answer) -> tuple[str, ...]:
    problem, line = answer.problem, answer.line
    board = problem.game.to_board()

    def spell(moves: Iterable[str]) -> str:
        return " ".join(board.san(board.parse_uci(move)) for move in moves)

    wanted = {"bm": spell(problem.best), "am": spell(problem.avoid), "dm": problem.mate}
    points = f" ({answer.points} of {answer.most_points} points)" if problem.points else ""
    return (
        problem.name,
        "; ".join(f"{opcode} {value}" for opcode, value in wanted.items() if value),
        spell([answer.move]),
        f"{line.centipawns / 100:+.2f}" if line.mate is None else f"#{line.mate}",
        str(answer.nodes),
        VERDICTS[answer.solved] + points,
    )


def _columns(rows: list[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
