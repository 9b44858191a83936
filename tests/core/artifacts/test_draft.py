import itertools
import json
import os
import shutil

import pytest
from faults import broken_at, fill_disk, kill, read_tree, write_tree
from storage_contract import NEW, OLD, ArtifactContract, assert_whole_or_absent, contents, write_artifact

from graphgate.core import storage
from graphgate.core.artifacts import Artifact, Draft, JobDeferred, fingerprint_files, hash_folder
from graphgate.core.errors import InputError


@pytest.fixture
def root(tmp_path):
    return str(tmp_path / "out [1]")


class TestLocalArtifacts(ArtifactContract):
    pass


@pytest.mark.parametrize("fault", [kill, fill_disk])
@pytest.mark.parametrize("rerun", [False, True])
def test_a_fault_at_any_step_leaves_a_whole_artifact_or_none(root, fault, rerun):
    for step in itertools.count(1):
        storage.remove(root)
        if rerun:
            write_artifact(root, OLD)
        broken = broken_at(step, fault, lambda: write_artifact(root, NEW))
        assert_whole_or_absent(root)
        if broken and fault is fill_disk:  # the run lived to clean up
            assert Artifact.find(root) or "BLESSED" not in read_tree(root)
        write_artifact(root, NEW)
        assert contents(root) == NEW
        if not broken:
            break
    assert step > 10


def test_a_worker_killed_at_any_step_of_its_commit_can_be_retried(root):
    for step in itertools.count(1):
        write_artifact(root, OLD)
        draft = Draft.begin(root, "Evaluation")
        write_tree(draft.folder, NEW)
        broken = broken_at(step, kill, draft.commit)
        assert draft.commit() == draft.outcome()
        assert contents(root) == NEW
        if not broken:
            break
    assert step > 10


def test_a_job_that_commits_nothing_is_no_success_and_leaves_no_folder(root):
    with pytest.raises(RuntimeError, match="ended without writing"):
        Draft.begin(root, "Model").outcome()
    assert not os.path.exists(root)


def test_a_listed_file_that_no_worker_wrote_stops_the_commit(root):
    with Draft.begin(root, "Model") as draft, pytest.raises(RuntimeError, match="same storage"):
        draft.commit(["part-0"])


def test_a_deferred_job_can_commit_after_its_launcher_has_gone(root):
    with pytest.raises(JobDeferred), Draft.begin(root, "Model") as draft:
        raise JobDeferred
    write_tree(draft.folder, NEW)
    assert draft.commit() == Artifact.open(root)


def test_a_model_is_not_replaced_by_an_evaluation(root):
    model = write_artifact(root, {"Format-Serving/saved_model.pb": b"graph"}, "Model")
    with pytest.raises(InputError, match="holds a Model artifact, which an Evaluation would replace"):
        Draft.begin(root, "Evaluation")
    assert Artifact.open(root) == model


@pytest.mark.parametrize("name", ["BLESSED", "artifact.json", "data/train.csv", ".git/HEAD"])
def test_files_of_others_are_kept_whatever_they_are_called(root, name):
    write_tree(root, {name: b"{}"})
    with pytest.raises(InputError):
        Draft.begin(root, "Evaluation")
    assert read_tree(root) == {name: b"{}"}


def test_a_file_added_during_the_run_is_not_overwritten(root):
    with Draft.begin(root, "Evaluation") as draft:
        write_tree(draft.folder, NEW)
        write_tree(root, {"plots": b"mine"})
        with pytest.raises(InputError, match="plots"):
            draft.commit()
    assert read_tree(root) == {"plots": b"mine"}


def test_a_file_browsers_leftovers_neither_block_a_rerun_nor_change_the_hash(root):
    artifact = write_artifact(root, OLD)
    write_tree(root, {"parts/.DS_Store": b"x"})
    assert hash_folder(root) == artifact.content_hash
    write_artifact(root, NEW).verify()


@pytest.mark.parametrize("output", ["file", "file/below", ""])
def test_an_output_that_cannot_be_a_folder_is_refused(tmp_path, monkeypatch, output):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").write_text("mine")
    with pytest.raises(InputError):
        Draft.begin(output, "Model")
    assert read_tree(tmp_path) == {"file": b"mine"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2, "files": None}, "format version 2.*upgrade graphgate"),
        ({"files": {"../neighbour": {"size": 0, "sha256": ""}}}, "damaged"),
        ({"properties": None}, "damaged"),
    ],
)
def test_a_manifest_that_we_cannot_trust_is_refused_for_reading_and_replacing(root, change, message):
    manifest = json.loads(write_artifact(root, OLD).manifest())
    write_tree(root, {"artifact.json": json.dumps(manifest | change).encode()})
    for action in (Artifact.open, Draft.begin):
        with pytest.raises(InputError, match=message):
            action(root, "Evaluation")
    assert contents(root) == OLD


def test_opening_says_what_is_there_instead(root):
    with pytest.raises(InputError, match="does not exist"):
        Artifact.open(root)
    write_artifact(root, OLD)
    with pytest.raises(InputError, match="is an Evaluation artifact; give a Model"):
        Artifact.open(root, "Model")
    os.remove(f"{root}/artifact.json")
    with pytest.raises(InputError, match=r"has no artifact\.json"):
        Artifact.open(root)


def test_a_copy_has_the_same_hash_until_it_is_changed(root, tmp_path):
    original = write_artifact(root, OLD)
    copy = Artifact.open(shutil.copytree(root, tmp_path / "copy"))
    copy.verify()
    assert hash_folder(copy.path) == original.content_hash
    os.rename(tmp_path / "copy/parts/1", tmp_path / "copy/parts/2")
    assert hash_folder(copy.path) != original.content_hash
    with pytest.raises(InputError, match="parts/1 is missing"):
        copy.verify()
    write_tree(copy.path, {"parts/1": b"odd"})
    with pytest.raises(InputError, match="parts/1 was changed"):
        copy.verify()


def test_a_fingerprint_follows_path_size_and_time_but_not_order():
    a, b = storage.FileInfo("/a", 1, 1.0), storage.FileInfo("/b", 1, 1.0)
    assert fingerprint_files([a, b]) == fingerprint_files([b, a])
    assert len({fingerprint_files([info]) for info in (a, b, a._replace(size=2), a._replace(modified=1.5))}) == 4


def test_a_rerun_that_cannot_write_a_byte_still_withdraws_the_blessing(root, monkeypatch):
    write_artifact(root, OLD)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(storage, "write_bytes", lambda path, content: fill_disk())
        write_artifact(root, NEW)
    assert not {"BLESSED", "artifact.json"} & set(read_tree(root))
    write_artifact(root, NEW)
    assert contents(root) == NEW
