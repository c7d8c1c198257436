"""An engine that only counts material plays itself: python examples/material.py"""

import chess
import chess.engine
import chess.pgn
import numpy as np

import batchmate

WORTH = np.array([1, 3, 3, 5, 9, 0, -1, -3, -3, -5, -9, 0])  # the mover's pieces, then the other's


def material(positions: batchmate.Positions) -> np.ndarray:
    return np.tanh(positions.planes[:, :12].sum(axis=(2, 3)) @ WORTH / 5)


board = chess.Board()
with batchmate.Engine(evaluate=material, options={"RootNoise": 0.25}) as engine:
    while not board.is_game_over(claim_draw=True):
        board.push(engine.play(board, chess.engine.Limit(nodes=2000)).move)
print(chess.pgn.Game.from_board(board))
