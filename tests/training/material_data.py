"""Small sets with something to learn: material decides, and the best exchange is played."""

import random

from batchmate.board.game import Game
from batchmate.data.binpack.chunks import Chunk, Notes
from batchmate.data.binpack.encoder import Encoder
from batchmate.data.files.writing import write_chunks

VALUES = {"p": 1, "n": 3, "b": 3, "r": 5, "q": 9}


def material(game):
    """In pawns, for the mover."""
    placement = game.fen().split()[0]
    lead = sum(VALUES.get(piece.lower(), 0) * (1 if piece < "a" else -1) for piece in placement)
    return lead if game.white_to_move else -lead


def write_material_data(path, *, seed=0, games=40, pawn=100, recorded=True, sign=1):
    generator, encoder = random.Random(seed), Encoder()
    for _ in range(games):
        game = Game()
        while game.ply < 80 and (moves := sorted(game.legal_moves())):
            generator.shuffle(moves)
            best = max(moves, key=game.exchange_value)
            lead = sign * material(game)
            encoder.add(game, best, lead * pawn, (lead > 2) - (lead < -2))
            game.push(best if generator.random() < 0.7 else moves[0])
    notes = Notes(pawn if recorded else None)
    write_chunks(path, [Chunk(payload, notes) for payload in encoder.finish()])
    return path
