from contextlib import closing

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from batchmate.training.trainer.events import EventLog


def shown(folder):
    events = EventAccumulator(str(folder)).Reload().Scalars("loss")
    return [(event.step, event.value) for event in events]


def test_validations_in_quick_succession_are_all_shown_before_the_run_ends(tmp_path):
    with closing(EventLog(tmp_path)) as log:
        for step in range(120):
            log.write({"step": step, "loss": step / 2})
        assert shown(tmp_path) == [(step, step / 2) for step in range(120)]


def test_a_step_that_is_done_again_replaces_the_first(tmp_path, monkeypatch):
    for now, rows in [(1e9, {1: 10, 2: 20, 3: 30}), (2e9, {2: 21})]:
        monkeypatch.setattr("time.time", lambda now=now: now)
        with closing(EventLog(tmp_path)) as log:
            for step, loss in rows.items():
                log.write({"step": step, "loss": loss})
    assert shown(tmp_path) == [(1, 10), (2, 21)]
