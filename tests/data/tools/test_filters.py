"""The filters of `data convert`. The reader's are checked against python-chess."""

import numpy as np
import pytest

import batchmate
from batchmate.data import Filters, Reader, to_fens
from tests.commands import run_here
from tests.data.helpers import entries_of


def read(path, **filters):
    return np.concatenate(list(Reader(path, shuffle=False, filters=Filters(**filters))))


@pytest.mark.parametrize("name", ["a.binpack", "a.plain"])
def test_what_is_left_is_what_the_reader_would_give(samples, tmp_path, name):
    source, output = samples / "edge.binpack", tmp_path / name
    flags = ["--skip-captures", "--skip-checks", "--skip-early-plies", 9, "--skip-marked"]
    figures = run_here("data", "convert", source, output, *flags)
    expected, whole = read(source, captures=True, checks=True, early_plies=9), entries_of(source)
    assert to_fens(read(output)) == to_fens(expected)
    assert figures["skipped_entries"] == len(whole) - len(expected) > 0
    assert figures["entries"] == (len(whole) if name == "a.binpack" else len(expected))


def test_a_random_share_goes_by_the_seed(samples, tmp_path):
    def kept(seed):
        flags = ["--skip-random", 0.75, "--seed", seed, "--force"]
        run_here("data", "convert", samples / "edge.binpack", tmp_path / "a.binpack", *flags)
        return to_fens(read(tmp_path / "a.binpack"))

    assert len(kept(1)) == pytest.approx(len(entries_of(samples / "edge.binpack")) / 4, rel=0.1)
    assert kept(1) == kept(1) != kept(2)


def test_visit_counts_stay_with_their_entries(tmp_path):
    source, output = tmp_path / "games", tmp_path / "a.plain"
    batchmate.selfplay(source, games=2, nodes=8, max_plies=4)
    figures = run_here("data", "convert", source, output, "--skip-early-plies", 1)
    ((_, expected),) = Reader(source, shuffle=False, visits=True, filters=Filters(early_plies=1))
    ((_, found),) = Reader(output, shuffle=False, visits=True)
    assert figures["skipped_entries"] and found.any()
    assert np.array_equal(found, expected)
