import os
import sys
from dataclasses import replace

import pandas as pd
import pytest
from faults import write_tree
from storage_contract import model_files

from graphgate.components.evaluator import Evaluator
from graphgate.components.exporter import Exporter
from graphgate.pipelines.dag import keys

CONFIG = b"""
model_specs { label_key: "y" computations: "features.pb" }
metrics_specs { metrics { class_name: "Mine" module: "my_keyed_metric" } }
input { schema: "schema.pbtxt" }
"""


def step_key(step, run="this run"):
    return keys.step_key(step, run)


@pytest.fixture
def step(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    write_tree("model", model_files())
    write_tree("serving/1", model_files())
    write_tree(".", dict.fromkeys(["a.csv", "features.pb", "schema.pbtxt", "my_keyed_metric.py"], b"#"))
    write_tree(".", {"gate.pbtxt": CONFIG})
    return Evaluator("*.csv", "gate.pbtxt", "model", "serving")


@pytest.mark.parametrize(
    "name",
    [
        "a.csv",
        "b.csv",
        "model/variables/data",
        "serving/2/saved_model.pb",
        "features.pb",
        "schema.pbtxt",
        "my_keyed_metric.py",
    ],
)
def test_any_file_that_a_step_reads_changes_its_key(step, name):
    before = step_key(step)
    write_tree(".", {name: b"# changed"})
    assert step_key(step) != before


def test_settings_the_config_and_the_software_change_the_key(step, monkeypatch):
    seen = [step_key(step), step_key(replace(step, slices=["a"])), step_key(replace(step, baseline=None))]
    write_tree(".", {"gate.pbtxt": CONFIG.replace(b'"y"', b'"z"')})
    seen.append(step_key(step))
    monkeypatch.setattr(keys, "_software", lambda: "another version")
    seen.append(step_key(step))
    assert len(set(seen)) == len(seen)


def test_comments_and_a_models_place_and_time_do_not(step):
    before = step_key(step)
    write_tree(".", {"gate.pbtxt": b"# a comment" + CONFIG})
    os.rename("model", "moved")
    os.utime("moved/saved_model.pb", (1, 1))
    assert step_key(replace(step, model="moved")) == before


def test_a_table_counts_by_content_and_what_cannot_be_hashed_is_never_reused(step):
    tables = [step_key(Evaluator(pd.DataFrame({"y": [0, last]}))) for last in (1, 1, 0)]
    assert tables[0] == tables[1] != tables[2]
    for unknowable in (Exporter(object()), Exporter("graph.meta"), replace(step, model="my_keyed_metric:predict")):
        assert step_key(unknowable) != step_key(unknowable, "the next run")


def test_a_package_that_is_found_twice_on_the_path_changes_nothing(step, monkeypatch):
    before = step_key(step)
    monkeypatch.setattr(sys, "path", sys.path * 2)
    keys._software.cache_clear()
    assert step_key(step) == before
