"""Tunes search parameters by self-play at a fixed number of nodes.

python -m benchmarks.engine.tune CPuct=1.5,2.5 FpuReduction=0,0.3 PolicyTemperature=1.1 --pairs 300

NAME=A,B is a choice, and NAME=A holds for both sides. In each pair of games one side makes every
choice at random and the other makes the opposite ones, so each game bears on all of them (SPSA's
design). After a round, each choice's values move towards the better, as far as the evidence goes.
Settings found at few nodes may not suit many: confirm them with `batchmate match` on a clock.
"""

import argparse
import random
from collections.abc import Iterator, Mapping
from itertools import islice

import numpy as np

from batchmate.board.game import Game
from batchmate.nn.encoding.slots import clear
from batchmate.nn.evaluator import Evaluator
from batchmate.search.parameters import choose_parameters
from batchmate.search.results import RootMove
from batchmate.search.search import Search

OPENING_PLIES, LEVEL = 12, 0.2
# A game ends once the last moves of both sides agree that it is decided, or at the last ply.
DECIDED, AGREEING_PLIES, LAST_PLY = 0.6, 4, 140
ELO_PER_SCORE = 347.4  # near an even match, for scores from -1 to 1


class Side:
    def __init__(self, model: str | None, nodes: int) -> None:
        evaluator = Evaluator(model, provider="cpu")
        self._network, self._nodes = evaluator.network, nodes
        (self._session,) = evaluator.sessions(1)
        self.configure({})

    def configure(self, chosen: Mapping[str, float]) -> None:
        network = self._network
        parameters = choose_parameters(network.encoding.family, network.metadata, chosen)
        self._search = Search(4 + self._nodes // 1000, parameters)

    def new_game(self) -> None:
        self._search.clear()

    def move(self, game: Game) -> RootMove:
        """As on a clock, a kept tree adds to the nodes, and a move that is settled is played."""
        search, batch = self._search, self._session.batch
        search.start(game)
        limit = search.reused_playouts + self._nodes
        clear(batch)
        while search.lead()[0] <= limit - search.playouts and search.gather(batch):
            self._session.run()
            search.back_up(batch)
            clear(batch)
        return search.lines()[0]


def openings(rng: random.Random) -> Iterator[Game]:
    """Level positions reached by the default network's priors, so that no test book is tuned on."""
    side = Side(None, 200)
    with Evaluator(provider="cpu") as evaluator:
        while True:
            game = Game()
            while game.ply < OPENING_PLIES and not game.ending():
                policy = evaluator.evaluate(game).policy
                game.push(str(rng.choices(list(policy), list(policy.values()))[0]))
            if not game.ending() and abs(side.move(game).q) < LEVEL:
                yield game


def play(first: Side, second: Side, opening: Game) -> float:
    """The score, from -1 to 1, of the side that moves first. An unfinished game gets its value."""
    game, values = opening.copy(), []
    first.new_game()
    second.new_game()
    for ply in range(LAST_PLY):
        sign = -1 if ply % 2 else 1
        if ending := game.ending():
            return -sign if ending == "checkmate" else 0
        line = (second if ply % 2 else first).move(game)
        game.push(line.move)
        values = [*values, sign * line.q][-AGREEING_PLIES:]
        if min(values) > DECIDED or max(values) < -DECIDED:
            return float(np.sign(values[0]))
    return float(np.mean(values))


def trials(
    sides: tuple[Side, Side], choices: Mapping[str, list[float]], rng: random.Random
) -> Iterator[list[float]]:
    """For each pair of games: the score of the side that had each choice's second value."""
    one, other = sides
    for opening in openings(rng):
        picks = {name: rng.randrange(2) for name in choices}
        one.configure({name: values[-picks[name]] for name, values in choices.items()})
        other.configure({name: values[picks[name] - 1] for name, values in choices.items()})
        score = (play(one, other, opening) - play(other, one, opening)) / 2
        yield [score if pick else -score for pick in picks.values()]


def parse_choice(text: str) -> tuple[str, list[float]]:
    name, values = text.split("=")
    return name, [float(value) for value in values.split(",", 1)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("choices", nargs="+", type=parse_choice, metavar="NAME=A[,B]")
    parser.add_argument("--model")
    parser.add_argument("--nodes", type=int, default=2000)
    parser.add_argument("--pairs", type=int, default=200, help="of games, in each round")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    choices, rng = dict(arguments.choices), random.Random(arguments.seed)
    sides = Side(arguments.model, arguments.nodes), Side(arguments.model, arguments.nodes)
    for _ in range(arguments.rounds):
        scores = np.array(list(islice(trials(sides, choices, rng), arguments.pairs)))
        errors = scores.std(0) / np.sqrt(len(scores))
        for (name, values), gain, error in zip(
            choices.items(), scores.mean(0), errors, strict=True
        ):
            if len(values) == 2:
                shift = (values[1] - values[0]) / 2 * np.tanh(gain / error / 3)
                print(
                    f"{name} {values[1]:.3g} against {values[0]:.3g}: {ELO_PER_SCORE * gain:+.0f} "
                    f"± {1.96 * ELO_PER_SCORE * error:.0f} Elo; try {np.mean(values) + shift:.3g}",
                    flush=True,
                )
                values[:] = [value + shift for value in values]


if __name__ == "__main__":
    main()
