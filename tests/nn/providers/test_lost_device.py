"""The engine on a card that fails or hangs in a game, or that there is no time to measure."""

import threading
import weakref

import pytest

from batchmate.engine import recovery
from batchmate.engine.fail_safe import FailSafePlayer
from batchmate.engine.limits import Control, Limits
from batchmate.engine.options import Options
from tests.nn.providers.fake_gpu import OUT_OF_MEMORY
from tests.processes import wait_until


def start(net, notices, *, on_clock=False, **options):
    player = FailSafePlayer(Options(), notices.append)
    player.prepare(Options().changed({"WeightsFile": net, **options}), on_clock=on_clock)
    return player


def think(player, **limits):
    player.forget()
    return player.think(Limits(**limits), Control(), lambda report: None)


@pytest.mark.parametrize("provider", ["auto", "cuda"])
def test_the_cpu_plays_on_from_the_move_after_a_card_is_lost(gpu, net, provider):
    def lose(runtime, binding):
        raise RuntimeError("CUDA failure 719: unspecified launch failure")

    notices = []
    player = start(net, notices, Provider=provider, BatchSize=4)
    gpu.on_run = lose
    first = think(player, nodes=50)
    assert "719" in str(first.error) and first.pv
    second = think(player, nodes=50)
    assert (second.error, second.nodes) == (None, 50)
    assert "going on with provider: cpu" in notices
    wait_until(lambda: "719" in notices[-1])  # The card has had its last try.


def test_the_cpu_plays_while_a_card_hangs_and_the_card_takes_over_again(gpu, net, monkeypatch):
    def plays_on_the_card():
        has_its_sessions = player._player.loaded.workers.sessions[0].batch.capacity == 4
        gpu.rows_run.clear()
        return has_its_sessions and think(player, nodes=50).nodes == 50 and gpu.rows_run

    monkeypatch.setattr(recovery, "DEVICE_PATIENCE", 0.05)
    player, release = start(net, [], BatchSize=4), threading.Event()
    gpu.on_run = lambda runtime, binding: release.wait()
    try:
        assert think(player, white_clock=1).pv
        assert think(player, nodes=50).nodes == 50 and not plays_on_the_card()
    finally:
        release.set()
    wait_until(plays_on_the_card)


def test_a_full_card_takes_over_again_once_its_old_sessions_are_freed(gpu, net):
    def open_within_memory(runtime):
        if len(alive) == 2:
            raise RuntimeError(OUT_OF_MEMORY)
        alive.add(runtime)

    def fail_once(runtime, binding):
        gpu.on_run = lambda *arguments: None
        raise RuntimeError("CUDA failure 999: unknown error")

    alive, notices, gpu.on_open = weakref.WeakSet(), [], open_within_memory
    player = start(net, notices, Provider="cuda", BatchSize=4)
    options = {"WeightsFile": net, "Provider": "cuda", "BatchSize": 4, "Threads": 2}
    assert player.prepare(Options().changed(options))["Threads"] == 2, notices
    assert not notices
    gpu.on_run = fail_once
    assert think(player, nodes=50).error
    gpu.rows_run.clear()
    wait_until(lambda: think(player, nodes=5) and len(gpu.rows_run) > 20)


def test_a_card_is_measured_at_the_first_moment_off_the_clock(gpu, net):
    notices, measured = [], []
    gpu.seconds = lambda size: measured.append(size) or size / 10_000
    player = start(net, notices, on_clock=True)
    think(player, nodes=1)
    assert not measured and "provider: cpu" in notices[-1]
    player.prepare(Options().changed({"WeightsFile": net}))
    think(player, nodes=1)
    assert measured and "provider: cuda" in notices[-1]
