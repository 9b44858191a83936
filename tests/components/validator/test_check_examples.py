import json

import apache_beam as beam
import pyarrow as pa
import pytest
import tensorflow as tf
from apache_beam.options.pipeline_options import PipelineOptions
from damaged_models import NUMBERS, ODD_ROW, exits_quietly_on_one_row, numpy_function, of_x
from export_sources import example

from graphgate.components import CheckExamples, InputError


def findings_of(check, elements, folder, *flags):
    path = folder / "findings"
    path.touch()

    def write(finding):
        with open(path, "a") as file:
            print(json.dumps(vars(finding)), file=file)

    with beam.Pipeline("FnApiRunner", PipelineOptions(flags)) as pipeline:
        pipeline | beam.Create(elements) | check | beam.Map(write)
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture(scope="module")
def logarithm(tmp_path_factory):
    return of_x(tmp_path_factory.mktemp("logarithm"), tf.math.log)


@pytest.mark.parametrize(
    "as_elements", [lambda rows: list(map(example, rows)), lambda rows: pa.Table.from_pylist(rows).to_batches(64)]
)
def test_it_gives_the_findings_on_records_and_on_arrow_batches(as_elements, logarithm, tmp_path):
    assert findings_of(CheckExamples(logarithm), as_elements(NUMBERS), tmp_path) == []
    [finding] = findings_of(CheckExamples(logarithm), as_elements(ODD_ROW["rows"]), tmp_path)
    assert (finding["code"], finding["severity"]) == ("output-not-finite", "error")


def test_a_crash_is_a_finding_and_not_a_failed_bundle(tmp_path):
    rows = exits_quietly_on_one_row(tmp_path / "model")["rows"]
    [finding] = findings_of(CheckExamples(tmp_path / "model"), list(map(example, rows)), tmp_path)
    assert finding["code"] == "crash"


def test_a_model_that_fails_the_static_checks_is_not_run(tmp_path):
    numpy_function(tmp_path / "model")
    [finding] = findings_of(CheckExamples(tmp_path / "model"), list(map(example, NUMBERS)), tmp_path)
    assert finding["code"] == "python-op"


@pytest.mark.parametrize(("elements", "said"), [([], "no rows"), ([example({"z": 1.0})], "feed nothing")])
def test_data_that_proves_nothing_is_no_pass(elements, said, logarithm, tmp_path):
    with pytest.raises(InputError, match=said):
        findings_of(CheckExamples(logarithm), elements, tmp_path)


def test_it_takes_no_budget(logarithm):
    with pytest.raises(InputError, match="max_size"):
        CheckExamples(logarithm, max_size=1)


def test_it_has_one_end_and_no_tagged_outputs(logarithm):
    pipeline = beam.Pipeline("FnApiRunner")
    pipeline | beam.Create([example(NUMBERS[0])]) | CheckExamples(logarithm)
    steps = [step for step in pipeline.to_runner_api().components.transforms.values() if not step.subtransforms]
    consumed = [name for step in steps for name in step.inputs.values()]
    made = [name for step in steps for name in step.outputs.values()]
    assert all(len(step.outputs) == 1 for step in steps)
    assert len(set(made) - set(consumed)) == 1
