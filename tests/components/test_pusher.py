import itertools
import os
import time

import pytest
from faults import broken_at, fill_disk, kill, read_tree, write_tree
from storage_contract import PushContract, blessed_model, contents, model_files, write_artifact

from graphgate.components.pusher import Pusher
from graphgate.core import storage
from graphgate.core.artifacts import Artifact, hash_folder
from graphgate.core.artifacts.versions import list_versions
from graphgate.core.errors import InputError
from graphgate.core.models.locating import model_hash
from graphgate.pipelines.cli import main


@pytest.fixture
def root(tmp_path):
    return str(tmp_path / "a [root]")


@pytest.fixture
def serving(root):
    return f"{root}/serving"


class TestLocalPush(PushContract):
    pass


def push(root, name, **settings):
    model, blessing = blessed_model(root, name)
    return Pusher(model, [blessing], f"{root}/serving", **settings).run()


def test_every_blessing_must_be_positive(root, serving):
    model, blessing = blessed_model(root)
    refusal = write_artifact(
        f"{root}/validation", {}, "Validation", {"blessed": False, "reason": "it hangs"}, blessing.inputs
    )
    result = Pusher(model, [blessing, refusal], serving).run(f"{root}/push")
    assert (result.blessed, result.properties["pushed"]) == (False, False)
    assert "validation did not bless the model: it hangs" in result.reason
    assert Artifact.open(f"{root}/push", "Push") == result
    assert not os.path.exists(serving)


def test_a_blessing_does_not_outlive_a_change_to_the_model(root, serving):
    model, blessing = blessed_model(root)
    write_tree(model, {"variables/data": b"retrained"})
    assert "issued for another model" in Pusher(model, [blessing], serving).run().reason
    assert not os.path.exists(serving)


def test_a_blessing_of_stored_predictions_blesses_no_model(root, serving):
    model, _ = blessed_model(root)
    blessing = write_artifact(f"{root}/stored", {"BLESSED": b""}, properties={"blessed": True})
    assert "not issued for a model" in Pusher(model, [blessing], serving).run().reason


def test_markers_changed_by_hand_can_stop_a_push_but_not_cause_one(root, serving):
    for blessed, marker in ((True, "NOT_BLESSED"), (False, "BLESSED")):
        model, blessing = blessed_model(root, marker, blessed)
        write_tree(blessing.path, {marker: b""})
        assert not Pusher(model, [blessing], serving).run().blessed
    model, blessing = blessed_model(root)
    os.remove(f"{blessing}/BLESSED")
    with pytest.raises(InputError, match="BLESSED is missing"):
        Pusher(model, [blessing], serving).run()
    assert not os.path.exists(serving)


def test_what_is_no_blessing_or_no_destination_is_an_input_error(root, serving):
    model, blessing = blessed_model(root)
    exported = write_artifact(f"{root}/exported", {"x": b""}, "Model")
    for blessings, destination, message in [
        ([], serving, "at least one blessing"),
        ([write_tree(f"{root}/bare", {"BLESSED": b""})], serving, "not an artifact"),
        ([exported], serving, "is a Model artifact"),
        ([blessing], model, "itself a model"),
        ([blessing], blessing, "itself a model or an artifact"),
        ([blessing], f"{model}/versions", "inside the model"),
        ([blessing], f"{root}/bare/BLESSED", "is a file"),
        ([blessing], "", "is empty"),
    ]:
        with pytest.raises(InputError, match=message):
            Pusher(model, blessings, destination).run()
    assert read_tree(model) == model_files(b"model")


def test_versions_rise_within_one_second_and_an_old_model_can_come_back(root, serving, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1000.0)
    assert [push(root, name).properties["version"] for name in "aba"] == [1000, 1001, 1002]
    assert model_hash(serving) == model_hash(f"{root}/a")


def test_a_new_version_is_above_those_that_others_made_which_are_kept(root, serving):
    theirs = {"99999999999/saved_model.pb": b"theirs", "100000000000/half": b"", "models.config": b""}
    write_tree(serving, theirs)
    assert push(root, "a").properties["version"] == 100000000001
    assert theirs.items() <= read_tree(serving).items()


def test_a_damaged_latest_version_is_not_taken_for_the_model(root):
    write_tree(push(root, "a").path, {"variables/data": b""})
    assert push(root, "a").properties["pushed"]


def test_a_push_that_came_in_between_stops_this_one(root, serving):
    first = push(root, "a", replaces="").inputs["model"]
    assert push(root, "b", replaces=first).blessed
    assert "changed after this model was compared" in push(root, "c", replaces=first).reason
    assert len(list_versions(serving)) == 2


def test_only_the_serving_model_of_an_artifact_is_pushed_and_it_can_be_promoted(root, serving):
    model, blessing = blessed_model(root)
    files = {f"Format-Serving/{name}": content for name, content in read_tree(model).items()}
    exported = write_artifact(f"{root}/exported", files | {"Format-TFMA/saved_model.pb": b"eval"}, "Model")
    staged = Artifact.open(Pusher(exported, [blessing], serving).run())
    assert staged.properties["model"]["content_hash"] == exported.content_hash
    assert contents(Pusher(serving, [blessing], f"{root}/production").run().path) == read_tree(model)


def test_a_copy_that_differs_is_never_published(root, serving, monkeypatch):
    model, blessing = blessed_model(root)
    monkeypatch.setattr(
        storage, "copy_file", lambda source, to: storage.write_bytes(to, storage.read_bytes(source)[:-1])
    )
    with pytest.raises(OSError, match="differs from what was blessed"):
        Pusher(model, [blessing], serving).run()
    assert os.listdir(serving) == []


@pytest.mark.parametrize("fault", [kill, fill_disk])
def test_a_fault_at_any_step_shows_no_partial_version_and_a_retry_makes_one(root, serving, fault):
    model, blessing = blessed_model(root)
    pusher = Pusher(model, [blessing], serving)
    for step in itertools.count(1):
        storage.remove(serving)
        broken = broken_at(step, fault, pusher.run)
        for name in storage.list_names(serving):
            assert name.startswith(".") or hash_folder(f"{serving}/{name}") == hash_folder(model)
        result = pusher.run()
        assert os.listdir(serving) == [os.path.basename(result.path)]
        assert contents(result.path) == read_tree(model)
        if not broken:
            break
    assert step > 8


def test_the_command(root, serving, capsys):
    good, bad = blessed_model(root, "good"), blessed_model(root, "bad", blessed=False)
    for model, blessing, status, said in [
        (*bad, 3, "auc is too low"),
        (bad[0], good[1], 3, "another model"),
        (good[0], f"{root}/none", 2, "does not exist"),
        (*good, 0, "a [root]/serving/"),
        (*good, 0, "already the latest"),
    ]:
        assert main(["push", model, "--blessing", str(blessing), "--destination", serving]) == status
        assert said in "".join(capsys.readouterr())
    assert len(os.listdir(serving)) == 1
