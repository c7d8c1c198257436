import json
from collections import Counter

import chess
import numpy as np
import pytest

from batchmate.data import Reader
from batchmate.data.binpack.chunks import Notes
from batchmate.data.files.reading import read_chunks
from batchmate.data.files.writing import write_chunks
from batchmate.data.loader import blocks
from tests.commands import run_here
from tests.data.helpers import entries_of, random_chunk, sha256


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        figures = run_here("data", *arguments)
        del figures["stderr"]
        return figures

    return run


@pytest.fixture
def inputs(tmp_path):
    """Three times as many chunks in the first, whose scores are all below 1000."""
    first = [random_chunk(seed, notes=Notes(361, {"seed": seed})) for seed in range(60)]
    write_chunks(tmp_path / "a.binpack", first)
    write_chunks(tmp_path / "b.binpack", map(random_chunk, range(200, 220)))
    return [tmp_path / "a.binpack", tmp_path / "b.binpack"]


def contents(*paths):
    return [(chunk.payload, chunk.notes) for path in paths for chunk in read_chunks(path)]


def test_convert_gives_the_reference_bytes(data, shared, tmp_path):
    samples = shared / "binpack"
    rechunk = json.loads((samples / "expected.json").read_text())["rechunk"]
    joined = (samples / "edge.binpack").read_bytes() + (samples / "small.binpack").read_bytes()
    (tmp_path / "joined.binpack").write_bytes(joined)
    assert data("convert", "joined.binpack", "a.plain.zst")["entries"] == rechunk["entries"]
    assert data("convert", "a.plain.zst", "a.binpack") == {"entries": 439720, "chunks": 2}
    assert sha256(tmp_path / "a.binpack") == rechunk["sha256"]
    assert len(list(tmp_path.iterdir())) == 3


def test_convert_carries_notes_and_can_state_a_unit(data, inputs, tmp_path):
    data("convert", "a.binpack", "c.bin")
    data("convert", "c.bin", "c.binpack")
    assert contents(tmp_path / "c.binpack") == contents(inputs[0])
    data("convert", "b.binpack,unit=208", "d.binpack")
    assert [notes for _, notes in contents(tmp_path / "d.binpack")] == [Notes(208)]


def test_convert_says_what_a_pgn_lacked(data, tmp_path):
    (tmp_path / "a.pgn").write_text("1. e4 {+0.30/5} e5 *")
    figures = data("convert", "a.pgn", "a.binpack", "--missing-score", 0)
    assert figures == {
        "entries": 2,
        "chunks": 1,
        "games": 1,
        "unfinished_games": 1,
        "unscored_entries": 1,
    }
    assert [entry[2] for entry in entries_of(tmp_path / "a.binpack")] == [30, 0]


def test_stats_agree_with_the_reference_dump(cli, data, shared):
    lines = (shared / "binpack" / "edge.plain").read_text().splitlines()
    boards = [chess.Board(line[4:]) for line in lines[0::6]]
    scores = [int(line[6:]) for line in lines[2::6]]
    figures = data("stats", shared / "binpack" / "edge.binpack")
    assert (figures["entries"], figures["chunks"], figures["skip_markers"]) == (4799, 1, 25)
    assert figures["checks"] == sum(board.is_check() for board in boards)
    assert figures["results"]["loss"] == lines.count("result -1")
    assert +Counter(figures["piece_counts"]) == Counter(str(len(b.piece_map())) for b in boards)
    assert sum(figures["scores"].values()) == 4799 - 25
    for bar, count in figures["scores"].items():
        low, high = map(int, bar.split(".."))
        assert count == sum(low <= score <= high and score != 32002 for score in scores)
    assert "entries: 4799" in cli("data", "stats", shared / "binpack" / "edge.plain").stdout


@pytest.mark.parametrize("command", ["interleave", "shuffle"])
def test_mixing_copies_each_chunk_once_with_its_notes(data, inputs, tmp_path, command):
    write_chunks(tmp_path / "c.binpack.zst", map(random_chunk, range(300, 305)))
    inputs.append(tmp_path / "c.binpack.zst")
    mixes = []
    for seed in (1, 1, 2):
        options = ("--output", "out.binpack", "--force", "--seed", seed)
        assert data(command, *inputs, *options) == {"chunks": 85}
        mixes.append(contents(tmp_path / "out.binpack"))
    assert mixes[0] == mixes[1] != mixes[2]
    assert sorted(mixes[0]) == sorted(contents(*inputs))
    keeps_order = [chunk for chunk in mixes[0] if chunk[1]] == contents(inputs[0])
    assert keeps_order == (command == "interleave")


def test_mixing_on_the_fly_has_the_proportions_of_an_interleaved_file(
    data, inputs, tmp_path, monkeypatch
):
    monkeypatch.setattr(blocks, "WINDOW_BYTES", 12000)
    data("interleave", *inputs, "--output", "ab.binpack")
    on_the_fly, beforehand = (
        [np.mean(batch["score"] < 1000) for batch in Reader(sets, batch_size=4000, buffer_size=500)]
        for sets in (inputs, tmp_path / "ab.binpack")
    )
    assert on_the_fly == pytest.approx(beforehand, abs=0.06)
    assert on_the_fly == pytest.approx([0.75] * 4, abs=0.06)


def test_damage_is_one_line_or_a_reported_loss(cli, data, inputs, tmp_path):
    whole, entries = inputs[1].read_bytes(), sum(len(entries_of(path)) for path in inputs) - 200
    last = whole.rindex(b"BINP")
    inputs[1].write_bytes(whole[:-1])
    done = cli("data", "validate", *inputs)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert f"b.binpack: chunk 20, byte {last}: the file is cut short" in done.stderr
    figures = data("validate", *inputs, "--skip-bad-chunks")
    lost = len(whole) - 1 - last
    assert figures == {"entries": entries, "chunks": 79, "damaged_places": 1, "lost_bytes": lost}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("convert a.binpack a.binpack --force", "is an input"),
        ("shuffle a.binpack --output b.binpack", "already exists"),
        ("convert a.binpack c.pgn", "must end in"),
        ("interleave a.binpack b.binpack,unit=100 --output c.binpack", "two score units"),
        ("convert bad.bin b.binpack --force", "chunk 1, byte 0"),
        ("convert bad.bin b.binpack --force --skip-bad-chunks", "nothing can be read"),
    ],
)
@pytest.mark.usefixtures("inputs")
def test_a_refusal_changes_nothing(cli, tmp_path, arguments, message):
    (tmp_path / "bad.bin").write_bytes(bytes(80))
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    done = cli("data", *arguments.split(), cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert message in done.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
