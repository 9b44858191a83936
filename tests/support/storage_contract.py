"""What must hold on every kind of storage. A test module imports these, and provides the fixture `root`."""

import gzip
import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
from faults import read_tree, write_tree

from graphgate.components.pusher import Pusher
from graphgate.core import storage
from graphgate.core.artifacts import Artifact, Draft, hash_folder
from graphgate.core.artifacts.versions import list_versions
from graphgate.core.data.patterns import match
from graphgate.core.errors import InputError, ModelError
from graphgate.core.graph.local_folders import local_folder

OLD = {"BLESSED": b"", "verdict.json": b"old", "parts/0": b"old", "parts/1": b"old"}
NEW = {"BLESSED": b"", "verdict.json": b"new", "parts/0": b"new", "plots": b"new"}


def write_artifact(output, files, type="Evaluation", properties=None, inputs=None):
    with Draft.begin(output, type) as draft:
        write_tree(draft.folder, files)
        draft.commit(None, properties, inputs)
        return draft.outcome()


def contents(folder):
    return {name: content for name, content in read_tree(folder).items() if name != "artifact.json"}


def assert_whole_or_absent(output):
    """A manifest, or a marker, is there only with every file of one run."""
    visible = {name: content for name, content in contents(output).items() if not name.startswith(".")}
    artifact = Artifact.find(output)
    if artifact or "BLESSED" in visible:
        assert visible in (OLD, NEW)
    if artifact:
        artifact.verify()


def model_files(weights=b"weights"):
    return {
        "saved_model.pb": b"graph",
        "variables/variables.index": b"index",
        "variables/data": weights,
        "assets/e": b"",
    }


def blessed_model(root, name="model", blessed=True):
    """A stand-in for a SavedModel, which the Pusher never loads, and an evaluation of it."""
    model = write_tree(storage.join(root, name), model_files(name.encode()))
    blessing = write_artifact(
        storage.join(root, f"{name}-evaluation"),
        {"BLESSED" if blessed else "NOT_BLESSED": b""},
        properties={"blessed": blessed, "reason": "all passed" if blessed else "auc is too low"},
        inputs={"model": hash_folder(model)},
    )
    return model, blessing


class StorageContract:
    def test_bytes_come_back_as_written(self, root):
        files = {"empty": b"", "a b/[1].gz": gzip.compress(b"text"), "é/*": b"0123456789"}
        write_tree(root, files)
        assert read_tree(root) == files
        with storage.open_read(storage.join(root, "é/*")) as stream:
            stream.seek(7)
            assert stream.read() == b"789"

    def test_files_are_told_from_folders_and_from_prefixes(self, root):
        write_tree(root, {"data/a": b"abc", "data2/b": b"", "top": b""})
        kinds = {
            name: (storage.exists(storage.join(root, name)), storage.is_folder(storage.join(root, name)))
            for name in ("data", "data/a", "dat")
        }
        assert kinds == {"data": (True, True), "data/a": (True, False), "dat": (False, False)}
        assert [info.size for info in storage.list_files(storage.join(root, "data"))] == [3]
        assert storage.list_names(root) == ["data", "data2", "top"]
        with pytest.raises(FileNotFoundError):
            storage.read_bytes(storage.join(root, "dat"))

    def test_patterns(self, root):
        names = ["a1.csv", "a[1].csv", "a2.csv", ".a3.csv", "sub/a4.csv", "run[1]/b.csv", "run1/c.csv"]
        write_tree(root, dict.fromkeys(names, b""))
        for pattern, expected in {
            "a?.csv": ["a1.csv", "a2.csv"],
            "*.csv": ["a1.csv", "a2.csv", "a[1].csv"],
            "a[1].csv": ["a[1].csv"],
            "a[12].csv": ["a1.csv", "a2.csv"],
            "run[1]/*.csv": ["run[1]/b.csv"],
            "*/a*.csv": ["sub/a4.csv"],
            "**/a[24].csv": ["a2.csv", "sub/a4.csv"],
            "sub": ["sub/a4.csv"],
            "none*": [],
        }.items():
            matched = match(storage.join(root, pattern))
            assert [storage.relative(info.path, root) for info in matched] == expected, pattern

    def test_removal_takes_names_literally(self, root):
        write_tree(root, {"*": b"", "a/x": b"", "ab/x": b""})
        for name in ("*", "a", "missing"):
            storage.remove(storage.join(root, name))
        assert list(read_tree(root)) == ["ab/x"]

    def test_local_folder_has_a_plain_name_and_follows_a_rewrite(self, root):
        folder = storage.join(root, "model [1]")
        for weights in (b"first", b"the second"):
            write_tree(folder, model_files(weights))
            local = local_folder(folder)
            assert "[" not in local
            assert read_tree(local) == model_files(weights)
            assert local_folder(folder) == local


class ArtifactContract:
    def test_a_rerun_replaces_the_artifact_whole(self, root):
        write_artifact(root, OLD)
        artifact = write_artifact(root, NEW, properties={"blessed": True}, inputs={"model": "m"})
        assert contents(root) == NEW
        assert Artifact.open(root, "Evaluation") == artifact
        assert (artifact.format_version, artifact.blessed, artifact.inputs) == (1, True, {"model": "m"})
        assert artifact.content_hash == hash_folder(root)

    @pytest.mark.parametrize("error", [InputError("no label"), ModelError("NaN")])
    def test_a_failed_rerun_raises_the_workers_fault_and_leaves_no_blessing(self, root, error):
        write_artifact(root, OLD)
        draft = Draft.begin(root, "Evaluation")
        pickle.loads(pickle.dumps(draft)).fail(error)
        with pytest.raises(type(error), match=str(error)):
            draft.outcome()
        assert not {"BLESSED", "verdict.json", "artifact.json"} & set(read_tree(root))
        write_artifact(root, NEW)
        assert contents(root) == NEW

    def test_a_folder_with_other_files_is_left_as_it_is(self, root):
        write_artifact(root, OLD)
        write_tree(root, {"parts/notes.txt": b"mine"})
        before = read_tree(root)
        with pytest.raises(InputError, match=r"did not write \(parts/notes.txt\)"):
            Draft.begin(root, "Evaluation")
        assert read_tree(root) == before

    def test_a_replayed_commit_changes_nothing_and_only_listed_files_are_kept(self, root):
        draft = Draft.begin(root, "Evaluation")
        artifacts = []
        for _ in range(2):
            write_tree(draft.folder, NEW | {"from-a-lost-attempt": b"x"})
            artifacts.append(draft.commit(list(NEW), {}, {}))
        assert artifacts == [draft.outcome()] * 2
        assert contents(root) == NEW

    @pytest.mark.parametrize("earlier_commits_first", [True, False])
    def test_of_two_runs_the_later_wins(self, root, earlier_commits_first):
        earlier, later = Draft.begin(root, "Evaluation"), Draft.begin(root, "Evaluation")
        write_tree(earlier.folder, OLD)
        write_tree(later.folder, NEW)
        if not earlier_commits_first:
            later.commit()
        for step in (earlier.commit, earlier.outcome):
            with pytest.raises(InputError, match="another run has taken over"):
                step()
        later.commit()
        assert contents(root) == NEW

    def test_racing_runs_leave_one_whole_artifact(self, root):
        with ThreadPoolExecutor(4) as pool:
            runs = [pool.submit(write_artifact, root, files) for files in (OLD, NEW) * 2]
        assert any(run.exception() is None for run in runs)
        assert Artifact.find(root)
        assert_whole_or_absent(root)


class PushContract:
    def test_a_push_makes_one_version_however_often_it_is_repeated(self, root):
        model, blessing = blessed_model(root)
        destination = storage.join(root, "serving")
        first, second = (Pusher(model, [blessing], destination).run() for _ in range(2))
        assert (first.properties["pushed"], second.properties["pushed"], second.blessed) == (True, False, True)
        assert storage.list_names(destination) == [str(first.properties["version"])]
        assert first.path == second.path
        assert contents(first.path) == read_tree(model)
        assert json.loads(read_tree(first.path)["artifact.json"])["inputs"]["model"] == hash_folder(model)

    def test_racing_pushes_make_one_version_of_each_model(self, root):
        destination = storage.join(root, "serving")
        models = [blessed_model(root, name) for name in "abc"]
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(lambda pair: Pusher(pair[0], [pair[1]], destination).run(), models))
        pushed = sorted(hash_folder(version.path) for version in list_versions(destination))
        assert pushed == sorted(hash_folder(model) for model, _ in models)
        assert len(storage.list_names(destination)) == 3
