import hashlib
import random

from batchmate.board.game import Game
from batchmate.data.binpack.chunks import Chunk, Notes
from batchmate.data.binpack.decoder import Decoder
from batchmate.data.binpack.encoder import Encoder
from batchmate.data.files.reading import read_chunks


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def entries_of(path, on_damage=None):
    """Each entry's FEN, move, score, ply and result."""
    return [entry for chunk in read_chunks(path, on_damage) for entry in Decoder(chunk)]


def random_chunk(seed, *, games=5, plies=40, notes=None):
    """Random games, each with one score throughout that tells it from the others."""
    rng, encoder = random.Random(seed), Encoder(split=False)
    for number in range(games):
        game, result = Game(), rng.choice((-1, 0, 1))
        while game.ply < plies and (moves := game.legal_moves()):
            move = rng.choice(moves)
            encoder.add(game, move, seed * games + number, result)
            game.push(move)
            result = -result
    return Chunk(encoder.finish()[0], notes or Notes())
