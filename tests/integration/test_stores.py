"""Storage, artifacts and pushes where nothing can be renamed."""

import itertools
import os
import signal
import threading
import time

import pytest
from faults import in_child, kill, read_tree, write_tree
from storage_contract import (
    NEW,
    OLD,
    ArtifactContract,
    PushContract,
    StorageContract,
    assert_whole_or_absent,
    blessed_model,
    contents,
    write_artifact,
)

from graphgate.components.pusher import Pusher
from graphgate.core import storage
from graphgate.core.artifacts import hash_folder, locking
from graphgate.core.artifacts.versions import list_versions
from graphgate.core.errors import InputError
from graphgate.core.object_stores.store import ObjectStore
from graphgate.pipelines.cli import main


@pytest.fixture
def root(store_folder):
    return store_folder


class TestStorage(StorageContract):
    pass


class TestArtifacts(ArtifactContract):
    pass


class TestPush(PushContract):
    pass


def killed_at(step, action, folder):
    """Kills a process before its `step`th change to the store, and lets its lock lapse. False if it has fewer."""

    def doomed():
        steps = itertools.count(1)
        for kind in ObjectStore.__subclasses__():
            for name in ("_upload", "_copy", "_delete"):

                def change(*arguments, original=getattr(kind, name)):  # noqa: B008
                    if next(steps) == step:
                        kill()
                    original(*arguments)

                setattr(kind, name, change)
        action()

    status = in_child(doomed)()
    assert status in (0, -signal.SIGKILL)
    storage.remove(storage.join(folder, locking.LOCK))  # the lapse itself has a test of its own
    return status != 0


def steps_to_try(root):
    """The order of the changes is the same on both stores, so the slower mock gets only a sample of them."""
    return itertools.count(1, 7 if root.startswith("s3") else 1)


def test_a_rerun_killed_at_any_step_leaves_a_whole_artifact_or_none(root):
    write_artifact(root, OLD)
    for step in steps_to_try(root):
        killed = killed_at(step, lambda: write_artifact(root, NEW), root)
        assert_whole_or_absent(root)
        write_artifact(root, OLD)
        assert contents(root) == OLD
        if not killed:
            break
    assert step > 20


def test_a_push_killed_at_any_step_shows_no_partial_model_and_a_retry_makes_one_version(root, tmp_path):
    model, blessing = blessed_model(str(tmp_path))
    for step in steps_to_try(root):
        pusher = Pusher(model, [blessing], f"{root}/{step}")
        killed = killed_at(step, pusher.run, pusher.destination)
        for version in list_versions(pusher.destination):
            assert hash_folder(version.path) == hash_folder(model)
        result = pusher.run()
        assert storage.list_names(pusher.destination) == [os.path.basename(result.path)]
        assert contents(result.path) == read_tree(model)
        if not killed:
            break
    assert step > 10


def test_a_lock_is_kept_while_its_holder_lives_and_lapses_when_it_dies(root, monkeypatch):
    monkeypatch.setattr(locking, "LEASE_SECONDS", 3.0)
    events = []

    def die_holding():
        with locking.locked(root):
            kill()

    def contend():
        with locking.locked(root):
            events.append("contender")

    assert in_child(die_holding)() == -signal.SIGKILL
    assert storage.exists(f"{root}/{locking.LOCK}")
    contender = threading.Thread(target=contend)
    with locking.locked(root) as check_held:
        contender.start()
        time.sleep(5)
        check_held()
        events.append("holder")
    contender.join()
    assert events == ["holder", "contender"]


def test_a_holder_that_lost_its_lock_finds_out(root):
    with locking.locked(root) as check_held:
        storage.remove(f"{root}/{locking.LOCK}")
        with pytest.raises(RuntimeError, match="another took over"):
            check_held()


def test_a_version_that_someone_disabled_is_not_cleared_away(root):
    write_tree(root, {"serving/7/variables/data": b"theirs"})
    model, blessing = blessed_model(root)
    Pusher(model, [blessing], f"{root}/serving").run()
    assert storage.exists(f"{root}/serving/7/variables/data")


def test_a_writer_that_fails_leaves_no_object(root):
    with pytest.raises(ZeroDivisionError), storage.open_write(f"{root}/half") as stream:
        stream.write(b"half")
        raise ZeroDivisionError
    assert not storage.exists(root)


def test_an_object_larger_than_one_request_is_written_copied_and_read(root):
    content = os.urandom(1 << 20) * 17
    storage.write_bytes(f"{root}/a", content)
    storage.copy_file(f"{root}/a", f"{root}/b")
    assert storage.read_bytes(f"{root}/b") == content


def test_a_missing_bucket_is_named(root):
    with pytest.raises(InputError, match='no bucket "absent"'):
        write_artifact(root.replace("bucket", "absent"), NEW)


def test_s3_keys_can_be_flags_and_reach_no_artifact(s3_endpoint, tmp_path, monkeypatch, capsys):
    model, blessing = blessed_model(str(tmp_path))
    command = ["push", model, f"--blessing={blessing}", "--destination=s3://bucket/by-flags"]
    command += [f"--s3_endpoint_url={s3_endpoint}"]
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.setattr(storage, "_options", storage.StorageOptions())
    assert main(command) == 2
    assert "check the credentials" in capsys.readouterr().err
    assert main([*command, "--s3_access_key_id=test", "--s3_secret_access_key=hunter2"]) == 0
    pushed = read_tree("s3://bucket/by-flags")
    assert pushed
    assert not any(b"hunter2" in content for content in pushed.values())
