"""All that the GPU providers do around ONNX Runtime, on a fake card."""

import gc
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import chess
import chess.engine
import numpy as np
import pytest

from batchmate import Engine, Evaluator
from batchmate.board.game import Game
from batchmate.cli.model import prepare
from batchmate.common.errors import ModelError
from batchmate.nn.doctor import diagnose
from batchmate.nn.evaluate_games import ask
from batchmate.nn.network import load_network
from batchmate.nn.providers import gpu_session, self_check
from batchmate.nn.providers.gpu_session import CaptureGate
from batchmate.nn.providers.nvidia import cuda, driver, libraries
from tests.nn.families.crazyara_models import write_model
from tests.nn.families.reference import assert_matches, cases
from tests.nn.providers.fake_gpu import OUT_OF_MEMORY, FakeRuntime


def open_with_notices(model, **settings):
    notices = []
    return Evaluator(model, **{"batch_size": 16, **settings}, report=notices.append), notices


@pytest.mark.parametrize("provider", ["cuda", "tensorrt"])
def test_answers_match_lc0_through_device_buffers(gpu, tiny, provider):
    with Evaluator(tiny, provider=provider, precision="fp32", batch_size=16) as evaluator:
        assert (evaluator.provider, evaluator.precision) == (provider, "fp32")
        assert_matches(evaluator, cases(tiny.parent, tiny.name))


def test_batches_are_padded_to_a_few_sizes_in_the_same_buffers(gpu, net):
    session = Evaluator(net, provider="cuda", batch_size=64).sessions(1)[0]
    session.warm_up()
    gpu.rows_run.clear()
    allocations = gpu.driver.allocations
    values = [ask(session, [Game()] * count)[-1].q for count in (1, 4, 5, 16, 17, 64, 2)]
    assert gpu.rows_run == [4, 4, 16, 16, 64, 64, 4]
    assert values == pytest.approx([values[0]] * 7, abs=1e-3)
    assert gpu.driver.allocations == allocations


def test_a_fixed_batch_file_runs_at_its_one_size(gpu, tmp_path):
    path = write_model(tmp_path / "model-bsize-16.onnx", batch=16)
    with Evaluator(path, provider="tensorrt", batch_size=64) as evaluator:
        evaluator.evaluate(chess.Board())
        assert (evaluator.batch_size, set(gpu.rows_run)) == (16, {16})


def test_each_card_has_two_batches_in_flight(gpu, net):
    opened = []
    gpu.on_open = lambda runtime: opened.append(runtime.options["device_id"])
    evaluator = Evaluator(net, provider="cuda", batch_size=4, devices=[1, 0])
    assert len(evaluator.sessions(7)) == 4
    assert opened == ["1", "0", "1", "0"]
    assert "devices: 1: Other RTX, 0: Fake RTX" in evaluator.describe()
    with pytest.raises(ModelError, match="no device 2; the cards are 0: Fake RTX"):
        Evaluator(net, provider="cuda", devices=[2])


def test_closing_frees_the_card(gpu, net):
    with Evaluator(net, provider="cuda", batch_size=4) as evaluator:
        evaluator.evaluate(chess.Board())
        assert gpu.driver.memory
    gc.collect()
    assert not (gpu.driver.memory or gpu.driver.pinned or gpu.driver.queues)


def test_auto_plays_on_cuda_until_an_engine_is_prepared(gpu, net):
    evaluator, notices = open_with_notices(net)
    assert (evaluator.provider, evaluator.precision, gpu.builds) == ("cuda", "fp16", [])
    assert f'no engine yet; to build one: batchmate model prepare "{net}"' in notices[0]
    Evaluator(net, provider="tensorrt", batch_size=16)
    evaluator, notices = open_with_notices(net, batch_size=0)
    assert (evaluator.provider, evaluator.batch_size, notices) == ("tensorrt", 16, [])
    assert len(gpu.builds) == 1


def make_nan(runtime, binding):
    binding.outputs[0][:] = np.nan


def make_wrong(runtime, binding):
    binding.outputs[0][-1] *= -20


def make_stale(runtime, binding):
    binding.outputs[1][:] = 0.25


def swap_rows(runtime, binding):
    for output in binding.outputs:
        output[[1, 2]] = output[[2, 1]]


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (make_nan, "NaN"),
        (make_wrong, "differs from the CPU's"),
        (make_stale, "the same value"),
        (swap_rows, "differs from the CPU's"),
    ],
)
def test_a_failed_self_check_steps_down_and_says_so(gpu, net, fault, words):
    gpu.on_run = lambda runtime, binding: runtime.fp16 and fault(runtime, binding)
    evaluator, notices = open_with_notices(net, provider="cuda")
    assert (evaluator.provider, evaluator.precision) == ("cuda", "fp32")
    assert "trying cuda in fp32" in notices[-1] and words in notices[-1]
    with pytest.raises(ModelError, match=words):
        Evaluator(net, provider="cuda", precision="fp16", batch_size=4)

    gpu.on_run = fault
    evaluator, notices = open_with_notices(net)
    assert evaluator.provider == "cpu"
    assert notices[-1].startswith("cuda cannot be used") and words in notices[-1]


def test_a_wrong_moves_left_head_fails_the_self_check(gpu, tmp_path):
    def lengthen(runtime, binding):
        binding.outputs[binding.names.index("plys_to_end_out")][:] += 0.2

    path = write_model(tmp_path / "model.onnx", extras=["plys_to_end_out"])
    assert Evaluator(path, provider="cuda", batch_size=4).network.auxiliary == ("plys_to_end_out",)
    gpu.on_run = lengthen
    with pytest.raises(ModelError, match="differs from the CPU's"):
        Evaluator(path, provider="cuda", batch_size=4)


def test_a_graph_that_cannot_be_captured_is_done_without(gpu, net):
    def refuse(runtime):
        if runtime.graphs:
            raise RuntimeError("This session cannot use the graph capture feature")

    gpu.on_open = refuse
    evaluator, notices = open_with_notices(net, provider="cuda")
    assert evaluator.precision == "fp16" and "CUDA graphs: off" in evaluator.describe()[-1]
    assert "graph capture" in notices[0]


def test_a_silent_fall_back_to_the_cpu_is_an_error(gpu, net, monkeypatch):
    monkeypatch.setattr(FakeRuntime, "get_providers", lambda self: ["CPUExecutionProvider"])
    with pytest.raises(ModelError, match=r"cuda cannot be used: .*could not start its CUDA"):
        Evaluator(net, provider="cuda", batch_size=4)


@pytest.mark.parametrize(
    "words",
    [
        OUT_OF_MEMORY,
        "CUBLAS failure 3: the resource allocation failed",
        "CUDNN failure 4003: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED",
    ],
)
def test_the_batch_shrinks_when_memory_runs_out(gpu, net, words):
    def limit(runtime, binding):
        if binding.rows > 8:
            raise RuntimeError(words)

    gpu.on_run = limit
    evaluator, notices = open_with_notices(net, provider="cuda", batch_size=32)
    assert (evaluator.batch_size, evaluator.precision) == (8, "fp16")
    assert notices[-1] == "out of GPU memory, so trying a batch size of 8"


def test_an_error_in_mid_run_is_one_line_and_the_session_recovers(gpu, net):
    def fail(runtime, binding):
        raise RuntimeError("CUDA failure 719:\n unspecified launch failure")

    session = Evaluator(net, provider="cuda", batch_size=4).sessions(1)[0]
    session.warm_up()
    before, working, gpu.on_run = ask(session, [Game()])[0].q, gpu.on_run, fail
    with pytest.raises(ModelError, match=r"random\.pb: CUDA failure 719: unspecified"):
        ask(session, [Game()])
    gpu.on_run = working
    assert ask(session, [Game()])[0].q == before


def test_a_later_session_proves_itself_too(gpu, net):
    evaluator = Evaluator(net, provider="cuda", batch_size=4)
    evaluator.sessions(1)
    gpu.on_run = make_wrong
    with pytest.raises(ModelError, match="differs from the CPU's"):
        evaluator.sessions(1)[0].warm_up()


def test_the_cpus_answers_are_remembered(gpu, net, monkeypatch):
    Evaluator(net, provider="cuda", batch_size=4)
    monkeypatch.setattr(self_check, "open_cpu_session", lambda network: pytest.fail("asked again"))
    assert Evaluator(net, provider="cuda", batch_size=4).provider == "cuda"


@pytest.mark.parametrize(
    ("seconds", "expected"),
    [
        (lambda size: max(0.001, size / 64_000), 64),  # full from 64 on
        (lambda size: 0.015 + size / 8_000, 32),  # still gaining, but too slow to stop
    ],
)
def test_the_batch_size_is_measured_once(gpu, net, monkeypatch, seconds, expected):
    monkeypatch.setattr(cuda, "batch_seconds", lambda session, size, duration: seconds(size))
    assert Evaluator(net, provider="cuda").batch_size == expected
    monkeypatch.setattr(cuda, "batch_seconds", lambda *arguments: pytest.fail("measured again"))
    assert Evaluator(net, provider="cuda").batch_size == expected


def full_from(monkeypatch, best):
    monkeypatch.setattr(cuda, "batch_seconds", lambda _, size, __: max(1, size / best) / 1000)


def test_a_size_measured_on_a_full_card_is_not_remembered(gpu, net, monkeypatch):
    def limit(runtime, binding):
        if binding.rows > 16:
            raise RuntimeError(OUT_OF_MEMORY)

    full_from(monkeypatch, 32)
    free, gpu.on_run = gpu.on_run, limit
    assert Evaluator(net, provider="cuda").batch_size == 16
    gpu.on_run = free
    assert Evaluator(net, provider="cuda").batch_size == 32


def test_a_measurement_keeps_others_off_the_card(gpu, net, monkeypatch):
    def measure_meanwhile(session, size, duration):
        full_from(monkeypatch, 16)
        sizes.append(cuda.best_batch_size(network, card, "fp32", True))
        full_from(monkeypatch, 32)
        return 0.001

    network, card, sizes = load_network(net), driver.all_cards()[0], []
    monkeypatch.setattr(cuda, "TURN_SECONDS", 0.01)
    monkeypatch.setattr(cuda, "batch_seconds", measure_meanwhile)
    sizes.append(cuda.best_batch_size(network, card, "fp16", True))
    # The one that gave up waiting for its turn was not remembered.
    sizes.append(cuda.best_batch_size(network, card, "fp32", True))
    assert sizes == [16, 32, 32]


@pytest.mark.parametrize("provider", ["cuda", "tensorrt"])
def test_rebuild_measures_again(gpu, net, monkeypatch, capsys, provider):
    full_from(monkeypatch, 16)
    assert Evaluator(net, provider=provider).batch_size == 16
    full_from(monkeypatch, 32)
    prepare(net, provider=provider, rebuild=True, as_json=True)
    assert json.loads(capsys.readouterr().out)["batch_size"] == 32


def test_int8_keeps_to_the_cpu(gpu, net):
    with pytest.raises(ModelError, match="cuda cannot be used: int8 runs on the CPU alone"):
        Evaluator(net, provider="cuda", precision="int8")


@pytest.mark.parametrize(
    ("capability", "version", "packages"),
    [
        ((6, 1), 13000, '"onnxruntime-gpu[cuda,cudnn]==1.26.0" "nvidia-cudnn-cu12<9.11"'),
        ((8, 6), 12040, '"onnxruntime-gpu[cuda,cudnn]==1.26.0"'),
    ],
)
def test_old_cards_and_drivers_are_sent_to_cuda_12(gpu, net, capability, version, packages):
    gpu.driver.cards, gpu.driver.version = [("Old", capability)], version
    finding = diagnose(net, "auto", 4, print).providers["cuda"]
    assert (finding.works, finding.install) == (False, f"pip install {packages}")
    assert "too old for CUDA 13" in finding.error


def test_pascal_runs_in_fp32(gpu, net, monkeypatch):
    gpu.driver.cards = [("GTX 1080", (6, 1))]
    monkeypatch.setattr(libraries, "cuda_major", lambda: 12)
    evaluator, notices = open_with_notices(net)
    assert (evaluator.provider, evaluator.precision) == ("cuda", "fp32")
    assert "RTX 20" in notices[0]


def test_doctor_times_each_working_provider(gpu, net):
    diagnosis = diagnose(net, "auto", 16, print)
    assert all(finding.works for finding in diagnosis.providers.values())
    assert list(diagnosis.providers["tensorrt"].positions_per_second) == [4, 16]
    assert diagnosis.cards[0] == "0: Fake RTX, compute capability 8.6"


def test_a_capture_waits_for_runs_and_keeps_them_out():
    gate, inside, overlaps = CaptureGate(), [], []

    def visit(role):
        for _ in range(100):
            with getattr(gate, role)():
                inside.append(role)
                threading.Event().wait(1e-4)
                overlaps.append(tuple(inside))
                inside.remove(role)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(visit, ["shared", "shared", "alone", "alone"]))
    assert {roles for roles in overlaps if "alone" in roles} == {("alone",)}


def test_a_stalled_batch_does_not_hang_the_next_warm_up(monkeypatch):
    monkeypatch.setattr(gpu_session, "STALL_SECONDS", 0.01)
    gate = CaptureGate()
    with gate.shared(), pytest.raises(ModelError, match="has not come back"), gate.alone():
        pytest.fail("it captured beside a running batch")


def test_the_engine_searches_on_every_card(gpu, net):
    devices = set()
    with Engine(net, provider="cuda", batch_size=16, options={"Devices": "0,1"}) as engine:
        gpu.on_run = lambda runtime, binding: devices.add(runtime.options["device_id"])
        info = engine.analyse(chess.Board(), chess.engine.Limit(nodes=1000))
    assert info["nodes"] >= 1000 and devices == {"0", "1"}
