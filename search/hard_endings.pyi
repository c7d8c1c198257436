from collections.abc import Callable, Iterable

from batchmate.board.game import Game

def is_hard_ending(game: Game) -> bool: ...
def hard_ending_move(
    game: Game, moves: Iterable[str], positions: int, out_of_time: Callable[[], bool]
) -> str | None: ...
