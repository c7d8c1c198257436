from batchmate.board.game import Game

PIECE_AXES: tuple[int, int, int, int, int]
SUMMARY_WIDTH: int

def features_of(game: Game) -> tuple[list[int], list[float], list[int], list[int]]: ...
