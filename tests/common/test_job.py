import errno
import json
import os
import shutil
import subprocess
import sys

import pytest

from batchmate.common import outputs
from batchmate.common.errors import JobError
from batchmate.common.files import atomic_write
from batchmate.common.job import file_job, folder_job
from batchmate.common.outputs import check_output, claim_output, sampled_fingerprint
from tests.conftest import ROOT

HOLD_LOCK = """
import pathlib, sys
from batchmate.common.files import atomic_write
from batchmate.common.job import folder_job
with folder_job("test", pathlib.Path(sys.argv[1]), settings={"depth": 5}) as job:
    job.save({"done": 3})
    with atomic_write(job.folder / "half.shard"):
        print(flush=True)
        sys.stdin.read()
"""


def shards(output, depth=5, **options):
    return folder_job("test", output, settings={"depth": depth}, products=["*.shard"], **options)


def publish(output, text, depth=5, **options):
    with file_job("test", output, settings={"depth": depth}, **options) as job:
        (job.folder / "partial").write_text(text)
        job.publish(job.folder / "partial")
        return job.resumed


def test_a_live_owner_keeps_the_lock_and_a_killed_one_frees_it(tmp_path):
    command = [sys.executable, "-c", HOLD_LOCK, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as owner:
        owner.stdout.readline()
        with pytest.raises(JobError, match="another run"), shards(tmp_path, force=True):
            pass
        assert list(tmp_path.glob(".half.*"))
        owner.kill()
    with shards(tmp_path) as job:
        assert (job.resumed, job.state) == (True, {"done": 3})
        assert not list(tmp_path.glob("*half*"))


def test_other_settings_are_refused_and_force_deletes_only_products(tmp_path):
    with shards(tmp_path):
        (tmp_path / "0.shard").write_text("work")
        (tmp_path / "notes.txt").touch()
    with pytest.raises(JobError, match="with depth 5, not 6"), shards(tmp_path, depth=6):
        pass
    with shards(tmp_path, force=True) as job:
        assert job.resumed and (tmp_path / "0.shard").exists()
    with shards(tmp_path, depth=6, force=True) as job:
        assert not job.resumed
    assert {path.name for path in tmp_path.glob("[!.]*")} == {"job.json", "notes.txt"}


def test_a_job_with_no_work_yet_takes_new_settings_but_not_another_kind(tmp_path):
    with shards(tmp_path):
        pass
    with shards(tmp_path, depth=6) as job:
        assert not job.resumed
        (tmp_path / "0.shard").write_text("work")
    with pytest.raises(JobError, match="by test"), folder_job("other", tmp_path, settings={}):
        pass


def test_inputs_are_known_by_content(tmp_path):
    book, moved = tmp_path / "book", tmp_path / "moved"
    book.write_text("one")
    with shards(tmp_path / "out", inputs=[book]) as job:
        job.save({"done": 1})
        book.rename(moved)
    with shards(tmp_path / "out", inputs=[moved]) as job:
        assert job.resumed
    moved.write_text("two")
    with pytest.raises(JobError, match="differs"), shards(tmp_path / "out", inputs=[moved]):
        pass


@pytest.fixture
def large(tmp_path):
    with (tmp_path / "large").open("wb") as file:
        file.truncate(40 << 20)
    os.utime(tmp_path / "large", (1e9, 1e9))
    return tmp_path / "large"


def edit_between_samples(path):
    samples = sampled_fingerprint(path)
    with path.open("r+b") as file:
        file.seek(300_000)
        file.write(b"x")
    assert sampled_fingerprint(path) == samples


@pytest.mark.parametrize(
    ("whole_bytes", "message"), [(1 << 30, "differs"), (1 << 20, "dated 2001")]
)
def test_any_edit_of_a_large_input_is_noticed(tmp_path, large, monkeypatch, whole_bytes, message):
    monkeypatch.setattr(outputs, "WHOLE_BYTES", whole_bytes)
    publish(tmp_path / "out", "old", inputs=[large])
    assert publish(tmp_path / "out", "old", inputs=[shutil.copy2(large, tmp_path / "copy")])
    edit_between_samples(large)
    with pytest.raises(JobError, match=message):
        publish(tmp_path / "out", "new", inputs=[large])
    assert not publish(tmp_path / "out", "new", inputs=[large], force=True)


@pytest.mark.parametrize("edited", [False, True])
def test_a_record_that_has_only_samples_of_an_input(tmp_path, large, monkeypatch, edited):
    with monkeypatch.context() as first_release:
        first_release.setattr("batchmate.common.job.fingerprint", sampled_fingerprint)
        publish(tmp_path / "out", "old", inputs=[large])
    os.utime(tmp_path / "out.job/job.json", (1.1e9, 1.1e9))
    if edited:
        edit_between_samples(large)
    assert publish(tmp_path / "out", "new", inputs=[large], force=True) != edited


def test_a_foreign_folder_is_left_untouched(tmp_path):
    (tmp_path / "0.shard").touch()
    with pytest.raises(JobError, match="--force"), shards(tmp_path):
        pass
    inputs = [tmp_path / "0.shard"]
    with pytest.raises(JobError, match="is an input"), shards(tmp_path, inputs=inputs, force=True):
        pass
    assert list(tmp_path.iterdir()) == inputs


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "damaged"),
        ("[]", "damaged"),
        ('{"version": 1}', "damaged"),
        ('{"version": 2}', "later"),
    ],
)
def test_an_unreadable_record_is_named(tmp_path, text, message):
    (tmp_path / "job.json").write_text(text)
    with pytest.raises(JobError, match=message), shards(tmp_path):
        pass


def test_a_record_of_version_1_resumes(tmp_path):
    shutil.copy(ROOT / "tests/fixtures/job-v1.json", tmp_path / "job.json")
    assert json.loads((tmp_path / "job.json").read_text())["version"] == 1
    with shards(tmp_path) as job:
        assert job.state == {"done": 3}


def test_a_file_job_knows_its_own_output(tmp_path):
    output = tmp_path / "out.txt"
    assert not publish(output, "first")
    assert publish(output, "second")
    output.write_text("edited by hand")
    with pytest.raises(JobError, match="already exists"):
        publish(output, "third")
    assert not publish(output, "third", force=True)
    output.unlink()
    assert not publish(output, "fourth", depth=6)
    assert output.read_text() == "fourth"


def test_an_input_is_refused_under_any_name(tmp_path):
    source, link = tmp_path / "source", tmp_path / "link"
    source.touch()
    link.hardlink_to(source)
    with pytest.raises(JobError, match="is an input"):
        check_output(link, [source], force=True)
    with pytest.raises(JobError, match="is an input"):
        publish(link, "text", inputs=[source], force=True)


def test_a_claim_excludes_others_and_leaves_only_the_output(tmp_path):
    output = tmp_path / "out[1]"
    (tmp_path / ".out[1].0123abcd.tmp").touch()
    with claim_output(output), atomic_write(output):  # noqa: SIM117
        with pytest.raises(JobError, match="another run"), claim_output(output):
            pass
    assert list(tmp_path.iterdir()) == [output]


def test_a_full_disk_is_explained(tmp_path):
    with pytest.raises(JobError, match=r"No space.*same command"), shards(tmp_path):
        raise OSError(errno.ENOSPC, "No space left on device")


def test_a_job_that_set_a_search_parameter_of_the_first_release_goes_on_without_it(tmp_path):
    with folder_job("test", tmp_path, settings={"search": {"CPuct": 2, "ProbeVisits": 4}}) as job:
        job.save({"done": 3})
    with folder_job("test", tmp_path, settings={"search": {"CPuct": 2}}) as job:
        assert (job.resumed, job.state) == (True, {"done": 3})
