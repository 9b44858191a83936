"""Hangs, kills and workers in other processes."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest
import tensorflow as tf
from damaged_models import NUMBERS, ODD_ROW, after, for_ever, if_negative, of_x
from export_sources import write_examples
from validating import editing, errors, skip_second_copy, validate

from graphgate.components import Validator


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def hanging(tmp_path):
    """A `graphgate validate` whose model has begun a call that never ends, and its children."""
    began = tmp_path / "began"
    model = of_x(tmp_path / "model", lambda x: for_ever(after(tf.io.write_file(str(began), ""), x)))
    (tmp_path / "temporary").mkdir()
    command = [sys.executable, "-m", "graphgate.pipelines", "validate", model, "--output", tmp_path / "out"]
    with subprocess.Popen(
        [*command, "--allow-op", "WriteFile", "--time-limit", "900"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it as ignored
        env=os.environ | {"TMPDIR": str(tmp_path / "temporary")},
    ) as parent:
        children = []
        try:
            wait_until(lambda: began.exists() or parent.poll() is not None)
            children = psutil.Process(parent.pid).children(recursive=True)
            assert len(children) == 2  # one for the C API and one for Python
            yield parent, children
        finally:
            for process in (parent, *children):
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT], ids=lambda stop: stop.name)
def test_no_child_outlives_a_killed_run(stop, hanging, tmp_path):
    parent, children = hanging
    parent.send_signal(stop)
    wait_until(lambda: all(map(is_gone, children)))
    parent.communicate()
    assert not list(tmp_path.glob("out/INFRA_*"))
    assert not list(tmp_path.glob("temporary/graphgate-sandbox-*"))


@pytest.mark.parametrize(
    ("stop", "status"), [(signal.SIGKILL, 1), (signal.SIGSEGV, 3)], ids=["out of memory", "segmentation fault"]
)
def test_the_signal_that_ends_the_child_says_whose_fault_it_is(stop, status, hanging, tmp_path):
    parent, children = hanging
    [server] = [child for child in children if "c_runtime" in child.cmdline()]
    server.send_signal(stop)
    said = parent.communicate()[1]
    assert parent.returncode == status
    assert all(map(is_gone, children))
    assert ("killed from outside" in said) == (status == 1)
    assert [path.name for path in tmp_path.glob("out/INFRA_*")] == ["INFRA_NOT_BLESSED"] * (status == 3)


def test_a_hang_on_one_row_is_a_refusal(tmp_path, monkeypatch):
    skip_second_copy(monkeypatch)
    before = set(psutil.Process().children())
    model = of_x(tmp_path / "model", lambda x: if_negative(x, for_ever))
    [finding] = errors(validate(model, tmp_path / "out", **ODD_ROW, time_limit=8, batch_size=100))
    assert (finding["code"], finding["place"]) == ("time-limit", 'signature "serving_default"')
    assert "row 101" in finding["message"]
    assert set(psutil.Process().children()) <= before


def test_an_eval_graph_whose_iterator_never_ends_is_refused(corpus, tmp_path):
    model = shutil.copytree(corpus / "esm046_iterator" / "model", tmp_path / "model", copy_function=shutil.copyfile)
    with editing(model) as meta_graph:
        graph = meta_graph.graph_def
        start = next(node for node in graph.node if node.op == "MakeIterator")
        iterator = next(node for node in graph.node if node.name == start.input[1])
        count = {"dtype": {"type": "DT_INT64"}, "value": {"tensor": tf.make_tensor_proto(-1, tf.int64)}}
        graph.node.add(name="for_ever", op="Const", attr=count)
        elements = {key: iterator.attr[key] for key in ("output_types", "output_shapes")}
        graph.node.add(name="repeated", op="RepeatDataset", input=[start.input[0], "for_ever"], attr=elements)
        start.input[0] = "repeated"
    [finding] = errors(validate(model, tmp_path / "out", time_limit=8))
    assert (finding["code"], finding["place"]) == ("time-limit", "the eval graph")


@pytest.mark.parametrize(
    "flags",
    [["--direct_num_workers=2", "--direct_running_mode=multi_processing"], ["--direct_runner_bundle_repeat=1"]],
    ids=["two processes", "replayed bundles"],
)
def test_every_row_is_checked_once_however_the_job_runs(flags, tmp_path, monkeypatch):
    skip_second_copy(monkeypatch)
    for shard, rows in enumerate([NUMBERS, NUMBERS, ODD_ROW["rows"]]):
        write_examples(tmp_path / f"examples-{shard}", rows)
    Validator(of_x(tmp_path / "model", tf.math.log), str(tmp_path / "examples-*")).run(tmp_path / "out", flags)
    verdict = json.loads((tmp_path / "out" / "verdict.json").read_text())
    [finding] = verdict["findings"]
    assert finding["message"].endswith("examples-2, row 150")
    assert verdict["measurements"]["examples"] == 600
