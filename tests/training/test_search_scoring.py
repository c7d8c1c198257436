import random
from itertools import count

import chess
import chess.engine
import numpy as np
import pytest

import batchmate
from batchmate.board.game import Game
from batchmate.common.job import Job
from batchmate.data import Reader
from batchmate.data.binpack.chunks import SKIP_SCORE, Chunk, Notes
from batchmate.data.binpack.decoder import Decoder
from batchmate.data.binpack.encoder import Encoder
from batchmate.data.binpack.marks import GAME_STARTS, UNKNOWN_RESULTS, read_marks, with_marks
from batchmate.data.files.reading import read_chunks
from batchmate.data.files.visits import pack_counts, read_visits, visit_notes
from batchmate.data.files.writing import write_chunks
from batchmate.data.scoring import output, rescoring, tasks
from tests.commands import RefusedError, run_here
from tests.data.helpers import entries_of, random_chunk
from tests.data.scoring.test_score import boards_of

LADDER = "7k/8/8/8/8/8/R7/1R2K3 w - - 0 1"


def rescore(source, name, *flags, nodes=20):
    target = source.with_name(name)
    return target, run_here("score", source, "--nodes", nodes, "--output", target, *flags)


def written(tmp_path, *chunks):
    write_chunks(tmp_path / "in.binpack", chunks)
    return tmp_path / "in.binpack"


def chain(fen, moves, scores):
    encoder, game = Encoder(), Game(fen)
    for move, score in zip(moves.split(), scores, strict=True):
        encoder.add(game, move, score, 0)
        game.push(move)
    return Chunk(encoder.finish()[0], Notes(100))


def test_labels_are_those_of_the_engine_given_the_chains_history(shared, tmp_path):
    model = shared / "networks/tinygyal-8.pb"  # It looks at history.
    source = written(tmp_path, random_chunk(1, games=2, plies=20, notes=Notes(100)))
    target, figures = rescore(source, "out.binpack", "--model", model, "--unit", 200)
    old, new = entries_of(source), entries_of(target)
    with batchmate.Engine(model, options={"Hash": 1, "ScoutEffort": 0}) as engine:
        for board, before, (fen, move, score, *rest) in zip(boards_of(old), old, new, strict=True):
            engine.new_game()
            info = engine.analyse(board, chess.engine.Limit(nodes=20))
            assert (fen, move, rest) == (before[0], info["pv"][0].uci(), list(before[3:]))
            assert abs(score - 2 * info["score"].relative.score()) <= 1
    agreed = np.mean([before[1] == after[1] for before, after in zip(old, new, strict=True)])
    assert figures["policy_accuracy"] == pytest.approx(agreed) and agreed < 0.5
    assert (figures["policy_loss"], figures["nodes"]) == (None, 20)
    judged = run_here("score", source, "--nodes", 20, "--model", model)
    assert judged["sets"] == figures["sets"]
    # Stockfish's writer makes the same bytes of those entries.
    run_here("data", "convert", target, tmp_path / "out.plain")
    (tmp_path / "out.plain.side").unlink()
    run_here("data", "convert", tmp_path / "out.plain", tmp_path / "again.binpack")
    assert (tmp_path / "again.binpack").read_bytes() == target.read_bytes()


@pytest.mark.parametrize(
    ("blend", "last"), [(0, ("b1b8", 31999)), (0.5, ("e1e2", 31995))], ids=["alone", "blended"]
)
def test_proven_mates_get_mate_scores(tmp_path, blend, last):
    source = written(tmp_path, chain(LADDER, "a2a7 h8g8 e1e2 g8h8", [0, 0, 31995, SKIP_SCORE]))
    target, _ = rescore(source, "out.binpack", "--blend", blend, "--unit", 208, nodes=3000)
    first, *others = (entry[1:3] for entry in entries_of(target))
    assert first in (("a2a7", 31997), ("b1b7", 31997))
    assert others == [("h8g8", -31998), last, ("g8h8", SKIP_SCORE)]


def test_a_repetition_in_the_chain_saves_the_loser(tmp_path):
    moves = "g1f3 g8f6 f3g1 f6g8 g1f3 g8f6 f3g1 e7e5"
    source = written(tmp_path, chain(chess.STARTING_FEN.replace("q", "1", 1), moves, [0] * 8))
    entries = entries_of(rescore(source, "out.binpack", nodes=400)[0])
    assert entries[1][2] < -300 and entries[7][1:3] == ("f6g8", 0)


def test_held_out_games_stay_whole_with_their_side_lines(tmp_path):
    """A long chain is left in the middle of each, which a reader would take for its start."""
    encoder, rng = Encoder(), random.Random(0)
    with batchmate.Evaluator() as evaluator:
        for _ in range(6):
            game = Game()
            for ply in range(24):
                policy = evaluator.evaluate(game).policy
                move = max(policy, key=policy.get).uci()
                move = move if 6 <= ply < 20 else rng.choice(game.legal_moves())
                encoder.add(game, move, 0, 0)
                game.push(move)
            side_line = Game(moves=["h2h4", "h7h5"])
            encoder.add(side_line, "a2a3", 0, 0)
    source = written(tmp_path, Chunk(encoder.finish()[0], Notes(100)))
    target, _ = rescore(source, "out.binpack", nodes=1)
    (chunk,) = read_chunks(target)
    assert np.flatnonzero(read_marks(chunk, GAME_STARTS)).tolist() == list(range(0, 150, 25))
    for share in (0.3, 0.5, 0.7):
        held_out = Reader(target, holdout=share, held_out=True, buffer_size=1000)
        assert sum(map(len, held_out)) % 25 == 0


@pytest.mark.parametrize(
    ("name", "flags", "entries"), [("a.binpack", (), 30), ("a.bin", ("--limit", 17), 17)]
)
def test_visits_and_unknown_results_stay_with_their_entries(tmp_path, name, flags, entries):
    chunk = random_chunk(2, games=3, plies=10)
    counts = [
        pack_counts([number + 1] * len(Game(fen).legal_moves()))
        for number, (fen, *_) in enumerate(Decoder(chunk))
    ]
    unknown = np.arange(30) // 10 == 1
    notes = with_marks(Notes(100, None, visit_notes(b"".join(counts))), UNKNOWN_RESULTS, unknown)
    target, _ = rescore(written(tmp_path, Chunk(chunk.payload, notes)), name, *flags)
    (new,) = read_chunks(target)
    assert read_visits(new).astype("<u2").tobytes() == b"".join(counts[:entries])
    assert read_marks(new, UNKNOWN_RESULTS).tolist() == unknown[:entries].tolist()
    assert new.notes.origin["nodes"] == 20


def test_a_chunk_that_has_grown_is_cut_between_games():
    stems = random_chunk(3, games=1, plies=1).payload * 36_000
    notes = with_marks(Notes(100), GAME_STARTS, np.arange(36_000) % 1000 == 0)
    parts = output.in_usual_sizes(Chunk(stems, with_marks(notes, UNKNOWN_RESULTS, [1] * 35_000)))
    assert [Decoder(part).count() for part in parts] == [31_000, 5000]
    assert [read_marks(part, UNKNOWN_RESULTS).sum() for part in parts] == [31_000, 4000]
    assert read_marks(parts[1], GAME_STARTS).nonzero()[0].tolist() == list(range(0, 5000, 1000))


def test_an_interrupted_run_gives_the_same_bytes_at_any_thread_count(tmp_path, monkeypatch):
    monkeypatch.setattr(tasks, "SLICE_NODES", 1)
    monkeypatch.setattr(rescoring, "CHECKPOINT_SECONDS", -1)
    chunks = [random_chunk(seed, games=2, plies=12, notes=Notes(100)) for seed in (4, 5)]
    source, flags = written(tmp_path, *chunks), ("--batch-size", 8)
    whole, expected = rescore(source, "whole.binpack", *flags, nodes=70)
    save, calls = Job.save, count()

    def fail_at_times(job, state):
        if next(calls) in (2, 4, 7):
            raise OSError("no disk")
        save(job, state)

    monkeypatch.setattr(Job, "save", fail_at_times)
    for threads in (1, 2, 1):
        with pytest.raises(RefusedError, match="no disk"):
            rescore(source, "broken.binpack", *flags, "--threads", threads, nodes=70)
    with pytest.raises(RefusedError, match="with nodes 70, not 71"):
        rescore(source, "broken.binpack", *flags, nodes=71)
    broken, figures = rescore(source, "broken.binpack", *flags, "--threads", 2, nodes=70)
    assert figures["sets"] == expected["sets"]
    for end in ("", ".side"):
        assert len({path.with_name(path.name + end).read_bytes() for path in (whole, broken)}) == 1
