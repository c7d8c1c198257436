import gzip
import json

import chess
import chess.engine
import numpy as np
import pytest

from batchmate import Engine, Evaluator
from batchmate.board.game import Game
from batchmate.common.errors import ModelError
from batchmate.nn.encoding import slots
from batchmate.nn.network import load_network
from tests.nn.families.crazyara_models import write_model


@pytest.fixture(scope="module")
def reference(shared):
    with gzip.open(shared / "crazyara/reference.jsonl.gz") as file:
        return [json.loads(line) for line in file]


def filled_batch(path, reference):
    batch = load_network(path).new_batch(len(reference))
    games = [Game(case["fen"], case["moves"], chess960=case["chess960"]) for case in reference]
    for game in reversed(games):  # Nothing of an earlier batch may show through.
        slots.add_game(batch, game)
    slots.clear(batch)
    return batch, [slots.add_game(batch, game) for game in games]


@pytest.mark.parametrize(("version", "count"), [("1.0", 39), ("2.8", 33), ("2.8", 38), ("3.0", 52)])
def test_planes_match_the_trainers(reference, tmp_path, version, count):
    batch, _ = filled_batch(write_model(tmp_path / "model.onnx", planes=count), reference)
    for case, actual in zip(reference, batch.tensors(batch.size)["data"], strict=True):
        expected = [
            [value * (int(mask, 16) >> square & 1) for square in range(64)]
            for mask, value in case["planes"][version][:count]
        ]
        np.testing.assert_allclose(
            actual.reshape(-1, 64), expected, atol=1e-6, err_msg=case["name"]
        )


@pytest.mark.parametrize(("key", "length"), [("policy", 4864), ("flat", 1968)])
def test_each_move_reads_its_own_output(reference, tmp_path, key, length):
    batch, legal_moves = filled_batch(write_model(tmp_path / "m.onnx", logits=length), reference)
    batch.tensors(batch.size)["policy_out"][:] = np.arange(length)
    for slot, (case, moves) in enumerate(zip(reference, legal_moves, strict=True)):
        *_, logits = slots.read_slot(batch, slot, len(moves))
        assert dict(zip(moves, logits, strict=True)) == case[key], case["name"]


@pytest.mark.parametrize(
    ("extras", "draw", "moves_left"),
    [
        ((), 0, None),
        (("wdl_out",), 0.3, None),
        (("wdl_out", "plys_to_end_out"), 0.3, 42),
        (("auxiliary_out",), 0.3, 42),
        (("auxiliary_out", "wdl_out", "plys_to_end_out"), 0.3, 42),
    ],
)
def test_auxiliary_outputs_are_optional(tmp_path, extras, draw, moves_left):
    with Evaluator(write_model(tmp_path / "model.onnx", extras=extras)) as evaluator:
        assert set(evaluator.network.auxiliary) == set(extras)
        for prediction in evaluator.evaluate([chess.Board("4k3/4p3/8/8/8/8/8/4K3 b - - 0 1")] * 3):
            assert prediction.q == pytest.approx(np.tanh(1) / 2, abs=1e-3)
            assert prediction.wdl[1] == pytest.approx(draw, abs=1e-3)
            assert prediction.moves_left == pytest.approx(moves_left, abs=0.1)


def test_unnamed_outputs_go_by_their_order(tmp_path):
    with Evaluator(write_model(tmp_path / "model.onnx", named=False)) as evaluator:
        assert evaluator.evaluate(chess.Board("4k3/4p3/8/8/8/8/8/4K3 w - - 0 1")).q < -0.3


@pytest.mark.parametrize("size", [1, 16])
def test_a_fixed_batch_file_takes_any_number_of_positions(tmp_path, size):
    boards = [chess.Board(f"4k3/{'p' * n}{8 - n}/8/8/8/8/8/4K3 b - - 0 1") for n in (1, 2, 3)] * 7
    notices = []
    path = write_model(tmp_path / f"model-bsize-{size}.onnx", batch=size)
    with Evaluator(path, provider="cpu", batch_size=8, report=notices.append) as evaluator:
        assert evaluator.batch_size == size
        values = [prediction.q for prediction in evaluator.evaluate(boards)]
    assert values == pytest.approx(np.tanh([1, 2, 3] * 7) / 2, abs=1e-5)
    assert notices == [f"the file has a fixed batch size of {size}"]


def test_a_folder_gives_the_file_for_the_batch_size(tmp_path):
    def chosen(batch_size):
        return load_network(tmp_path, batch_size).fixed_batch_size

    with pytest.raises(ModelError, match=r"holds no \.onnx file"):
        chosen(0)
    for size in (1, 8, 16):
        write_model(tmp_path / f"model-1.2-0.5-0099-v1.0-bsize-{size}.onnx", batch=size)
    assert [chosen(size) for size in (0, 1, 8, 7, 64)] == [16, 1, 8, 8, 16]
    write_model(tmp_path / "model-1.2-0.5-0099-v1.0.onnx")
    assert [chosen(size) for size in (0, 8, 64)] == [None, 8, None]
    write_model(tmp_path / "another.onnx")
    with pytest.raises(ModelError, match="several networks; name one: another, model-"):
        chosen(0)


@pytest.mark.parametrize(
    ("planes", "logits", "words"),
    [
        (34, 5184, "for crazyhouse"),
        (34, 2272, "for crazyhouse"),
        (63, 5376, "for Lichess's variants"),
        (40, 4864, "has 39, 33, 38, 52 planes"),
    ],
)
def test_other_variants_are_refused_by_name(tmp_path, planes, logits, words):
    with pytest.raises(ModelError, match=words):
        Evaluator(write_model(tmp_path / "model.onnx", planes=planes, logits=logits))


def policy_index(board, move):
    """The place of a move among the 4864, worked out afresh from CrazyAra's description."""
    flip = 0 if board.turn else 56
    origin, target = move.from_square ^ flip, move.to_square ^ flip
    step = (target % 8 - origin % 8, target // 8 - origin // 8)
    knight = [(1, 2), (2, 1), (2, -1), (1, -2), (-1, -2), (-2, -1), (-2, 1), (-1, 2)]
    if move.promotion:
        plane = 64 + 3 * (move.promotion - chess.KNIGHT) + step[0] + 1
    elif step in knight:
        plane = 56 + knight.index(step)
    else:
        eighths_from_north = round(np.arctan2(*np.sign(step)) / (np.pi / 4)) % 8
        plane = 7 * eighths_from_north + max(map(abs, step)) - 1
    return 64 * plane + origin


def test_a_whole_game_in_which_each_prior_reaches_its_move(tmp_path):
    logits = np.random.default_rng(0).permutation(4864) / 1000
    logits[64 * 64 :] += 5  # promotions
    logits[[964, 2756]] += 10  # castling
    logits[8:56] += 4  # one step forward
    path = write_model(tmp_path / "model.onnx", logits=logits)
    board = chess.Board("r3k2r/pp3ppp/8/2p5/4P3/8/PPP3PP/R3K2R w KQkq - 0 1")
    with Engine(path, provider="cpu") as engine, Evaluator(path, provider="cpu") as evaluator:
        assert evaluator.describe()[1] == "inputs: data (batch_size, 39, 8, 8)"
        while not board.is_game_over(claim_draw=True):
            weights = {
                move: np.exp(logits[policy_index(board, move)]) for move in board.legal_moves
            }
            priors = {move: weight / sum(weights.values()) for move, weight in weights.items()}
            assert evaluator.evaluate(board).policy == pytest.approx(priors, rel=1e-4)
            engine.new_game()
            move = engine.play(board, chess.engine.Limit(nodes=1)).move
            board.push(move)
            # The tree keeps priors to about 2%, and the search sees a mate in one by itself.
            assert priors[move] > 0.97 * max(priors.values()) or board.is_checkmate()
    assert board.move_stack[0].uci() in ("e1g1", "e1c1")
    assert any(move.promotion for move in board.move_stack)
