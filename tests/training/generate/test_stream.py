"""Labelling while training."""

import json
import shlex
from collections import Counter
from contextlib import closing
from itertools import islice

import numpy as np
import pytest

from batchmate.data import Filters
from batchmate.training.generate.job import LabelJob
from batchmate.training.generate.shards import LabelSettings
from batchmate.training.generate.stream import LabelStream, StreamReader
from batchmate.training.generate.teacher import TeacherLimit
from tests.commands import RefusedError, run_here
from tests.training.generate.nnue.synthetic import write_network


@pytest.fixture(scope="module")
def nnue(tmp_path_factory):
    return write_network(tmp_path_factory.mktemp("with space") / "small.nnue", 128)


def test_each_position_comes_as_often_as_asked_and_a_stop_leaves_no_trace(nnue):
    settings = LabelSettings(nnue, TeacherLimit(1, None, 0), temperature=20)
    stream = LabelStream(LabelJob.prepare(settings, shard_size=100, workers=1), reuse=3)
    sizes = {"batch_size": 200, "buffer_size": 600, "seed": 0}
    first, second = (
        StreamReader(stream, Filters(filler=False), transform=np.copy, **sizes) for _ in range(2)
    )
    with closing(iter(first)) as batches:
        before = list(islice(batches, 17))
        second.take_over([json.loads(json.dumps(first.state_dict()))])
        after = list(islice(batches, 13))
    with closing(iter(second)) as batches:
        assert np.array_equal(list(islice(batches, 13)), after)
    seen = Counter(record.tobytes() for record in np.concatenate(before + after))
    # The first and last windows' shards are in fewer.
    assert Counter(seen.values()) == {3: 1600, 2: 400, 1: 400}
    held_out = stream.validation_records(300, Filters(filler=False))
    assert len(held_out) == 300 and not seen.keys() & {record.tobytes() for record in held_out}


def test_a_run_learns_stores_no_data_and_goes_on_with_its_seed(nnue, tmp_path):
    flags = f"--engine {shlex.quote(str(nnue))} --endgame-depth 0 --workers 1"
    command = ("train", "--generate", flags, "--output", tmp_path, "--batch-size", 256)
    command += ("--architecture", "native-16x16", "--shuffle-buffer", 2000)
    command += ("--validation-size", 500, "--validate-every", 5)
    first = run_here(*command, "--steps", 5)
    longer = run_here(*command, "--steps", 40)
    assert longer["steps"] == 40 and longer["validation_loss"] < first["validation_loss"]
    assert not list(tmp_path.rglob("*.binpack"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "one of the two"),
        (("--generate", "--engine a.nnue --positions 9"), "in --generate: No such option"),
        (("--generate", "--engine a.nnue", "--kind", "gbdt"), "label a folder"),
        (("data", "--reuse", 2), "goes with --generate"),
    ],
)
def test_bad_arguments_get_one_line_and_no_folder(tmp_path, arguments, message):
    with pytest.raises(RefusedError, match=message):
        run_here("train", *arguments, "--output", tmp_path / "run")
    assert not (tmp_path / "run").exists()
