import pytest

from batchmate.common.errors import DataError, OptionError
from batchmate.data import DataSet, Reader
from batchmate.data.binpack.chunks import Notes
from batchmate.data.files.writing import write_chunks
from tests.data.helpers import random_chunk


@pytest.fixture
def folder(tmp_path, monkeypatch):
    names = "b.binpack a[1].BIN sub/c.plain.zst games.pgn notes.txt .hidden.bin x.job/d.bin"
    for name in names.split():
        (tmp_path / "runs" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "runs" / name).touch()
    write_chunks(tmp_path / "runs" / "b.binpack", [random_chunk(0, notes=Notes(361))])
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("runs", ["a[1].BIN", "b.binpack", "c.plain.zst"]),
        ("runs/b*", ["b.binpack"]),
        ("**/*.zst", ["c.plain.zst"]),
        ("runs/a[1].BIN", ["a[1].BIN"]),
        ("runs/*.pgn", ["games.pgn"]),
    ],
)
def test_files_folders_and_globs(source, names):
    assert [path.name for path in DataSet(source).files] == names


@pytest.mark.usefixtures("folder")
def test_weights_and_units():
    given = DataSet.parse("runs,weight=2.5,Unit=208")
    assert (given.name, given.weight, given.units()) == ("runs", 2.5, {208})
    assert DataSet.parse("runs").units() == {361, None}
    with pytest.raises(OptionError, match="runs/sub has no weight"):
        Reader([given, "runs/sub"])


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("nothing.binpack", "no such file"),
        ("~no such user.binpack", "no such file"),
        ("", "no such file"),
        ("runs/*.txt", "holds no"),
        ("runs/notes.txt", "must end in"),
        ("runs,weight=much", "must be a number"),
        ("runs,weight=0", "above 0"),
        ("runs,unit=nan", "above 0"),
    ],
)
def test_bad_sets_are_named(text, message):
    with pytest.raises((DataError, OptionError), match=message):
        DataSet.parse(text)


@pytest.mark.parametrize(
    ("name", "inside", "outside"),
    [
        ("runs", ["runs/all.plain", "runs/a/new"], ["runs2", "all.binpack", "."]),
        ("runs/a/1.binpack", ["runs/a/1.binpack"], ["runs/a/2.binpack", "runs/a"]),
        (
            "runs/a/*.binpack",
            ["runs/a/2.binpack", "runs/a"],
            ["runs/a/2.plain", "runs/a/b", "runs"],
        ),
        ("runs/*", ["runs/b", "runs/a/2.plain"], ["other/b"]),
        ("runs/*/*.binpack", ["runs/b", "runs/b/2.binpack"], ["runs/all.binpack"]),
        ("runs/**/*.binpack", ["runs", "runs/b/c", "runs/2.binpack"], ["runs/2.plain", "b"]),
    ],
)
def test_which_outputs_would_join_a_set(tmp_path, monkeypatch, name, inside, outside):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs/a").mkdir(parents=True)
    (tmp_path / "runs/a/1.binpack").touch()
    data = DataSet(name)
    assert [out for out in inside + outside if data.would_include(tmp_path / out)] == inside


@pytest.mark.usefixtures("folder")
def test_a_folders_files_are_taken_or_named(tmp_path, caplog):
    (tmp_path / "runs" / "games").mkdir()
    for name in ("games/e.pgn", "sub/f.binpack.gz", "shard-0.binpack", "shard-0.pgn"):
        (tmp_path / "runs" / name).touch()
    names = [path.name for path in DataSet("runs").files]
    assert names == ["a[1].BIN", "b.binpack", "e.pgn", "shard-0.binpack", "c.plain.zst"]
    assert caplog.messages[0].replace("\\", "/") == (
        "left out of runs: runs/.hidden.bin, runs/games.pgn, runs/notes.txt, runs/sub/f.binpack.gz"
    )
