import hashlib
import random

from batchmate.board.game import Game
from batchmate.data.chunks import Chunk, Notes
from batchmate.data.decoder import Decoder
from batchmate.data.encoder import Encoder
from batchmate.data.reading import read_chunks


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def entries_of(path, on_damage=None):
    """Each entry's FEN, move, score, ply and result."""
    return [entry for chunk in read_chunks(path, on_damage) for entry in Decoder(chunk)]


def random_chunk(seed, *, games=5, plies=40, score=None, notes=None):
    """Random games, scored with `score` or else with one number a game."""
    rng, encoder = random.Random(seed), Encoder(split=False)
    for _ in range(games):
        game, result, game_score = Game(), rng.choice((-1, 0, 1)), rng.randrange(-30000, 30000)
        while game.ply < plies and (moves := game.legal_moves()):
            move = rng.choice(moves)
            encoder.add(game, move, game_score if score is None else score, result)
            game.push(move)
            result = -result
    return Chunk(encoder.finish()[0], notes or Notes())
