import gc
import gzip
import os
import random
import signal
import subprocess
import sys
import threading
from itertools import repeat

import chess
import chess.variant
import numpy as np
import onnx
import pytest

from batchmate import BatchmateError, Evaluator
from batchmate.common.errors import ModelError, OptionError, PositionError
from batchmate.nn import cache
from batchmate.nn.network import load_network
from batchmate.nn.onnx.graph import Graph
from batchmate.nn.providers import cpu
from tests.nn.families.crazyara_models import write_model
from tests.nn.families.reference import assert_matches, cases


@pytest.mark.parametrize(("threads", "batch_size"), [(1, 1), (3, 4), (2, 100)])
def test_results_keep_their_order_however_they_are_batched(tiny, threads, batch_size):
    with Evaluator(tiny, provider="CPU", threads=threads, batch_size=batch_size) as evaluator:
        assert_matches(evaluator, cases(tiny.parent, tiny.name))
        assert evaluator.evaluate([]) == []


def test_one_board_gives_one_prediction(tiny):
    board = chess.Board()
    with Evaluator(str(tiny)) as evaluator:
        prediction = evaluator.evaluate(board)
        mated = evaluator.evaluate(chess.Board("R3k3/8/4K3/8/8/8/8/8 b - - 0 1"))
        with pytest.raises(PositionError, match="not atomic"):
            evaluator.evaluate(chess.variant.AtomicBoard())
        with pytest.raises(TypeError, match=r"chess\.Board"):
            evaluator.evaluate(chess.STARTING_FEN)
    assert set(prediction.moves) == set(board.legal_moves)
    assert [prediction.priors.sum(), prediction.wdl.sum()] == pytest.approx([1, 1])
    assert next(iter(prediction.policy)) == prediction.moves[prediction.priors.argmax()]
    assert mated.policy == {}
    with pytest.raises(ModelError, match="closed"):
        evaluator.evaluate(board)


def test_ctrl_c_interrupts_and_leaves_it_usable(tiny):
    with Evaluator(tiny, threads=2) as evaluator:
        before = evaluator.evaluate(chess.Board()).q
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
            evaluator.evaluate(repeat(chess.Board()))
        assert evaluator.evaluate(chess.Board()).q == before


def test_nan_is_an_error(tmp_path):
    path = write_model(tmp_path / "nan.onnx", logits=np.full(4864, np.nan))
    with pytest.raises(ModelError, match=r"nan\.onnx: .*NaN"):
        Evaluator(path, provider="cpu").evaluate(chess.Board())


@pytest.mark.parametrize(
    "settings",
    [
        {"provider": "gpu"},
        {"precision": "fp8"},
        {"batch_size": -1},
        {"threads": 0},
        {"devices": [0, 0]},
    ],
)
def test_bad_settings(tiny, settings):
    with pytest.raises(OptionError, match="must be"):
        Evaluator(tiny, **settings)


def foreign_model():
    graph = Graph("digits")
    graph.output("scores", graph.input("image", 784), 784)
    return graph.finish({}).SerializeToString()


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda read: b"", "the file is empty"),
        (lambda read: b"<!DOCTYPE html><title>404</title>", "not an ONNX or Lc0 network"),
        (lambda read: gzip.compress(b"some notes"), "not an ONNX or Lc0 network"),
        (lambda read: gzip.compress(b"2\n0.1 0.2 0.3\n"), "text format"),
        (lambda read: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (lambda read: read("maia-1900.pb.gz")[:500_000], "gzip file is cut short"),
        (lambda read: read("maia-1900.pb.gz")[:-4], "gzip file is cut short"),
        (lambda read: read("tinygyal-8.pb")[:300_000], "Lc0 file is cut short"),
        (lambda read: read("meangirl-8.onnx")[:800_000], "ONNX file is cut short"),
        (lambda read: foreign_model(), r"not a chess network .* image \(N, 784\)"),
    ],
)
def test_a_bad_file_gets_one_line_with_its_name(networks, tmp_path, capfd, make, words):
    path = tmp_path / "my net.bin"
    path.write_bytes(make(lambda name: (networks / name).read_bytes()))
    with pytest.raises(ModelError, match=f"^[^\n]*my net.bin: [^\n]*{words}[^\n]*$"):
        Evaluator(path)
    assert capfd.readouterr() == ("", "")


def test_a_missing_or_huge_file(tmp_path):
    with pytest.raises(ModelError, match=r"absent\.onnx: .*(No such file|cannot find)"):
        Evaluator(tmp_path / "absent.onnx")
    (tmp_path / "huge").touch()
    os.truncate(tmp_path / "huge", 2 << 30)
    with pytest.raises(ModelError, match="at most 2 GB"):
        Evaluator(tmp_path / "huge")


@pytest.mark.parametrize("name", ["tinygyal-8.pb", "meangirl-8.onnx"])
def test_random_damage_is_refused_or_harmless(networks, tmp_path, empty_cache, name):
    chance, refused = random.Random(0), 0
    for _ in range(30):
        content = bytearray((networks / name).read_bytes())
        for _ in range(2):
            content[chance.choice([1, -1]) * chance.randrange(120)] = chance.randrange(256)
        (tmp_path / name).write_bytes(content)
        try:
            Evaluator(tmp_path / name, provider="cpu").evaluate(chess.Board())
        except BatchmateError as error:
            refused += name in str(error)
    assert refused > 5


def test_weights_in_a_second_file_count_as_part_of_the_model(networks, tmp_path):
    path, model = tmp_path / "net.onnx", onnx.load(networks / "meangirl-8.onnx")
    onnx.save(model, path, save_as_external_data=True, location="net.data")
    with Evaluator(path, provider="cpu") as evaluator:
        assert_matches(evaluator, cases(networks, "meangirl-8.pb.gz"))
    with (tmp_path / "net.data").open("r+b") as weights:
        weights.write(b"new!")
    assert load_network(path).digest != evaluator.network.digest
    (tmp_path / "net.data").unlink()
    with pytest.raises(ModelError, match="kept in another file"):
        Evaluator(path)


def test_a_second_start_converts_nothing_and_imports_little(tiny, empty_cache):
    load_network(tiny)
    code = "import sys, batchmate as b; b.Evaluator(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, tiny], text=True).split()
    assert "onnxruntime" in modules
    assert not {"onnx", "chess", "batchmate.nn.families.lc0.convert"} & set(modules)


def test_a_damaged_or_unwritable_cache_only_costs_time(tiny, empty_cache, monkeypatch):
    os.truncate(load_network(tiny).source, 1000)
    assert_matches(Evaluator(tiny, provider="cpu"), cases(tiny.parent, tiny.name))
    monkeypatch.setenv("BATCHMATE_CACHE", str(tiny / "not a folder"))
    assert_matches(Evaluator(tiny, provider="cpu"), cases(tiny.parent, tiny.name))


def test_the_cache_drops_the_models_used_least_lately(empty_cache, monkeypatch):
    monkeypatch.setattr(cache, "MAX_MODEL_BYTES", 25)
    for age, name in enumerate("ab"):
        os.utime(cache.cached_model(name, lambda: bytes(10)), (age, age))
    cache.cached_model("a", lambda: pytest.fail("it is cached"))
    cache.cached_model("c", lambda: bytes(10))
    assert sorted(path.name[0] for path in empty_cache.rglob("*.onnx")) == ["a", "c"]


def test_a_large_networks_weights_are_kept_apart(networks, empty_cache, monkeypatch):
    monkeypatch.setattr(cpu, "LEAST_WEIGHTS_KEPT_APART", 0)
    path = networks / "meangirl-8.pb.gz"
    for _ in range(2):
        assert_matches(Evaluator(path, provider="cpu"), cases(networks, path.name))
        graph, weights, whole = sorted(empty_cache.rglob("*.onnx"), key=os.path.getsize)
        assert weights.name.encode() in graph.read_bytes() and whole == load_network(path).source
        gc.collect()
        weights.unlink()
