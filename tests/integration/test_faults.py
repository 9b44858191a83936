"""`graphgate evaluate` when it is killed, runs out of disk, meets another run, or is given what memory cannot hold."""

import errno
import gzip
import itertools
import json
import os
import struct
import subprocess
import sys
from pathlib import Path

import google_crc32c
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from example_files import write_examples
from known_cases import BINARY, repeated

SUPPORT = Path(__file__).parents[1] / "support"

# A child's peak starts from its parent's, so a small process stands between it and the tests.
MEASURE = """
import resource, subprocess, sys
status = subprocess.call([sys.executable, "-m", "graphgate.pipelines", *sys.argv[1:]])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(status)
"""


def trials(name, folder):
    """What each trial left behind, from a process that can fork since it has not loaded TensorFlow."""
    command = [sys.executable, SUPPORT / "broken_evaluations.py", name, folder]
    child = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert child.returncode == 0, child.stderr[-3000:]
    return json.loads((folder / "trials.json").read_text())


def test_killed_before_each_change_to_the_disk(tmp_path):
    *killed, finished = trials("kill", tmp_path)
    assert len(killed) > 20
    assert {trial["status"] for trial in killed} == {-9}
    assert finished["left"] == "refused"
    states = [state for state, _ in itertools.groupby(trial["left"] for trial in killed)]
    # Two files cannot go at once, so the earlier marker outlives its manifest, by one step and with its files intact.
    assert states == ["blessed", "a blessing without an artifact", "none", "refused"]
    assert sum(trial["left"] == states[1] for trial in killed) == 1
    assert {trial["left_by_rerun"] for trial in killed[2::3]} == {"blessed"}


@pytest.mark.parametrize(("name", "code"), [("no_new_files", errno.ENOSPC), ("no_long_files", errno.EFBIG)])
def test_a_full_disk(tmp_path, name, code):
    *failed, finished = trials(name, tmp_path)
    for trial in failed:
        assert trial["status"] == 1, trial
        assert os.strerror(code) in trial["message"].splitlines()[-1]
    assert {trial["left"] for trial in failed} == {"none"}
    assert {trial["left_by_rerun"] for trial in failed[2::3]} == {"blessed"}
    assert (finished["status"], finished["left"]) == (3, "refused")


def test_a_second_run_starts_while_the_first_is_under_way(tmp_path):
    outcomes = trials("race", tmp_path)
    for trial in outcomes:
        assert (trial["statuses"], trial["left"]) in [
            ([2, 0], "blessed"),
            ([3, 0], "blessed"),
            ([3, 0], "refused"),
            ([3, 2], "refused"),
        ], trial
        assert ("another run" in trial["message"]) == (2 in trial["statuses"])
        assert "Traceback" not in trial["message"], trial["message"]
    assert any(trial["statuses"] == [2, 0] for trial in outcomes)


def refusal(examples, *flags):
    """The message, and the peak memory in GB."""
    given = ["--examples", examples, "--output", examples.with_name("out"), "--label", "label", "--prediction", "p"]
    child = subprocess.run([sys.executable, "-c", MEASURE, "evaluate", *given, *flags], capture_output=True, text=True)
    assert child.returncode == 2, child.stderr[-3000:]
    assert "Traceback" not in child.stderr
    assert not examples.with_name("out").exists()
    return child.stderr, int(child.stdout) / 1e9


@pytest.mark.parametrize("before", [0, 100_000])
def test_slicing_by_an_id_is_refused_in_bounded_memory(tmp_path, before):
    ids = (np.arange(10_000_000) - before).clip(0)
    scores = np.random.default_rng(0).random(len(ids), np.float32)
    pq.write_table(pa.table({"p": scores, "label": ids % 2, "id": ids}), tmp_path / "data.parquet")
    message, memory = refusal(tmp_path / "data.parquet", "--slice", "id")
    assert "max_slices" in message
    assert memory < 1.5


@pytest.mark.parametrize("before", [0, 20_000])
def test_a_huge_record_is_refused_before_it_is_loaded(tmp_path, before):
    path = Path(write_examples(tmp_path / "data.tfrecord", repeated(BINARY, before // 8)))
    length = struct.pack("<Q", 3 << 30)
    crc = google_crc32c.value(length)
    with path.open("ab") as file:
        file.write(length + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF))
    os.truncate(path, path.stat().st_size + (3 << 30) + 4)  # a hole, which takes no disk
    message, memory = refusal(path)
    assert f"data.tfrecord, row {before + 1}: the row is longer than the limit" in message
    assert memory < 1.5


@pytest.mark.parametrize("before", [1, 20_000])
@pytest.mark.parametrize(
    ("name", "header", "row", "opening"),
    [("data.csv.gz", "p,label\n", "0.5,1\n", '"'), ("data.jsonl.gz", "", '{"p": 0.5, "label": 1}\n', '{"p": "')],
    ids=["csv", "jsonl"],
)
def test_a_line_that_unpacks_to_4_gb_is_refused(tmp_path, name, header, row, opening, before):
    start, filler = (header + row * before + opening).encode(), b"x" * (16 << 20)
    (tmp_path / name).write_bytes(gzip.compress(start) + gzip.compress(filler) * 256)
    message, memory = refusal(tmp_path / name)
    assert f"{name}, row {before + 1}: the row is longer than the limit" in message
    assert memory < 1
