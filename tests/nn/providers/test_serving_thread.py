"""A plan that worked at start-up fails on the thread that serves, on a fake card."""

import contextlib
import threading
import weakref

import chess
import pytest

from batchmate import Evaluator
from batchmate.common.errors import ModelError
from batchmate.data import DataSet
from batchmate.data.files.reading import read_chunks
from batchmate.data.scoring.score import score
from batchmate.data.scoring.settings import Settings
from batchmate.engine.fail_safe import Service
from batchmate.engine.options import Options
from batchmate.engine.resources import Equipment
from batchmate.nn.providers import gpu_session
from batchmate.nn.score_curve import TangentCurve
from tests.nn.providers.fake_gpu import OUT_OF_MEMORY
from tests.processes import wait_until
from tests.training.lessons import write_lessons


def fail_when_serving(gpu, condition):
    def on_run(runtime, binding):
        if threading.current_thread() is not threading.main_thread() and condition(
            runtime, binding
        ):
            raise RuntimeError(OUT_OF_MEMORY)

    gpu.on_run = on_run


def test_the_engine_keeps_its_network_and_card_without_graphs(gpu, net):
    fail_when_serving(gpu, lambda runtime, binding: runtime.graphs)
    options, notices = Options(), []
    options.set("WeightsFile", net)
    options.set("BatchSize", 4)
    Service(options, "", notices.append).prepare()
    assert sum("so trying cuda in fp16 without CUDA graphs" in line for line in notices) == 2
    assert "provider: cuda, precision: fp16" in notices
    assert "padded sizes: 4; CUDA graphs: off" in notices
    assert not any(line.startswith("error") for line in notices)


def test_a_batch_that_does_not_fit_runs_in_parts(gpu, net):
    boards, notices, alive = [], [], weakref.WeakSet()
    for move in chess.Board().legal_moves:
        boards.append(chess.Board())
        boards[-1].push(move)
    gpu.on_open = alive.add
    fail_when_serving(gpu, lambda runtime, binding: binding.rows > 4)
    settings = {"precision": "fp32", "batch_size": 13}
    with (
        Evaluator(net, provider="cuda", report=notices.append, **settings) as card,
        Evaluator(net, provider="cpu", **settings) as cpu,
    ):
        for actual, expected in zip(card.evaluate(boards), cpu.evaluate(boards), strict=True):
            assert actual.q == pytest.approx(expected.q, abs=1e-4)
            assert actual.policy == pytest.approx(expected.policy, abs=1e-4)
        assert len(alive) == 2
    assert notices.count("a session on device 0 is out of memory, so trying 3 at a time") == 2


def test_only_auto_goes_from_tensorrt_to_cuda_and_nothing_is_built(gpu, net):
    fail_when_serving(gpu, lambda runtime, binding: runtime.provider == "tensorrt")
    named = Evaluator(net, provider="tensorrt", batch_size=4)
    with named, pytest.raises(ModelError, match="Failed to allocate memory"):
        named.evaluate(chess.Board())
    notices = []
    with Evaluator(net, report=notices.append) as auto:
        assert auto.provider == "tensorrt" and len(auto.evaluate(chess.Board()).moves) == 20
        assert (auto.provider, auto.precision) == ("cuda", "fp16")
    assert "so trying cuda in fp16" in notices[-1] and len(gpu.builds) == 1


def test_rescored_data_names_the_provider_that_scored_it(gpu, net, tmp_path):
    fail_when_serving(gpu, lambda runtime, binding: runtime.provider == "tensorrt")
    data = DataSet(write_lessons(tmp_path / "a.binpack", games=1))
    Evaluator(net, provider="tensorrt", batch_size=4).close()  # It builds the engine.
    with Evaluator(net) as auto:
        assert auto.provider == "tensorrt"
        score(auto, [data], Settings(TangentCurve(), limit=8), tmp_path / "b.binpack")
    (chunk,) = read_chunks(tmp_path / "b.binpack")
    assert chunk.notes.origin["provider"] == "cuda"


def test_a_stalled_card_is_not_waited_for_at_every_step(gpu, net, monkeypatch):
    notices = []
    session = Evaluator(net, provider="cuda", batch_size=4, report=notices.append).sessions(1)[0]
    monkeypatch.setattr(gpu_session, "STALL_SECONDS", 0.01)
    with gpu_session.GATE.shared(), pytest.raises(ModelError, match="has not come back"):
        session.warm_up()
    assert notices == []


def test_an_engine_whose_card_dies_stays_on_the_cpu(gpu, net):
    options, notices = Options(), []
    options.set("WeightsFile", net)
    options.set("BatchSize", 4)
    with contextlib.closing(Equipment(options, notices.append)) as equipment:
        assert equipment.evaluator.provider == "cuda"
        fail_when_serving(gpu, lambda runtime, binding: True)
        equipment.renew_sessions()
        wait_until(lambda: equipment.evaluator.provider == "cpu")
    assert notices[-1] == "going on with provider: cpu"
