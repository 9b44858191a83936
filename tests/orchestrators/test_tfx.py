"""The TFX adapter under LocalDagRunner, between TFX's own ExampleGen, resolver and Pusher."""

import inspect
import json
import runpy
import shutil
from pathlib import Path
from unittest import mock

import pytest

pytest.importorskip("tfx", reason="run by `make test-orchestrators`")

import pandas as pd
import tensorflow_model_analysis as tfma
from example_files import write_examples
from google.protobuf import json_format, text_format
from orchestrated import (
    CANDIDATES,
    CONFIG,
    EXAMPLES,
    ROWS,
    assert_same_evaluation,
    assert_same_push,
    assert_same_validation,
)
from tfx import components as stock
from tfx.dsl.components.common.importer import Importer
from tfx.orchestration import metadata
from tfx.orchestration.data_types import RuntimeParameter
from tfx.orchestration.local.local_dag_runner import LocalDagRunner
from tfx.orchestration.pipeline import Pipeline
from tfx.proto import evaluator_pb2, pusher_pb2
from tfx.proto.infra_validator_pb2 import RequestSpec, ServingSpec, ValidationSpec
from tfx.types.standard_artifacts import Examples, Model, Schema

from graphgate.components import Exporter, InputError, load_evaluation
from graphgate.pipelines.adapters.tfx import Evaluator, InfraValidator

EXAMPLE = EXAMPLES / "tfx_pipeline.py"
TRAINING_ROWS = 100


def tfma_config(text=CONFIG):
    return text_format.Parse(text, tfma.EvalConfig())


def connection(folder):
    return metadata.sqlite_metadata_connection_config(str(folder / "metadata.db"))


def recorded(folder, type_name):
    """What ML Metadata holds of that type, oldest first."""
    with metadata.Metadata(connection(folder)) as handle:
        return sorted(handle.store.get_artifacts_by_type(type_name), key=lambda artifact: artifact.id)


def flag(artifact, name="blessed"):
    assert name in artifact.custom_properties
    return artifact.custom_properties[name].int_value


def text(artifact, name="blessing_message"):
    return artifact.custom_properties[name].string_value


class Sketch:
    """A small pipeline over imported artifacts."""

    def __init__(self, folder):
        self.folder, self.nodes = folder, []

    def imported(self, path, artifact_type, **keywords):
        self.nodes.append(Importer(str(path), artifact_type, **keywords).with_id(f"import{len(self.nodes)}"))
        return self.nodes[-1].outputs["result"]

    def examples(self, path, **keywords):
        return self.imported(path, Examples, properties={"split_names": '["train", "eval"]'}, **keywords)

    def pusher(self, model, **blessings):
        destination = pusher_pb2.PushDestination(filesystem={"base_directory": str(self.folder / "serving")})
        return stock.Pusher(model=model, push_destination=destination, **blessings)

    def run(self, *nodes, beam_args=()):
        pipeline = Pipeline(
            "test",
            str(self.folder / "artifacts"),
            connection(self.folder),
            [*self.nodes, *nodes],
            beam_pipeline_args=["--runner=FnApiRunner", *beam_args],
        )
        LocalDagRunner().run(pipeline)

    def latest(self, type_name):
        return recorded(self.folder, type_name)[-1]


@pytest.fixture
def sketch(tmp_path):
    return Sketch(tmp_path)


@pytest.fixture(scope="module")
def records(references, inputs, tmp_path_factory):
    """The folder of an Examples artifact."""
    folder, rows = tmp_path_factory.mktemp("examples"), pd.read_csv(inputs / "rows.csv")
    for split, part in {"eval": rows, "train": rows[:TRAINING_ROWS]}.items():
        write_examples(folder / f"Split-{split}/data_tfrecord-00000-of-00001.gz", part.to_dict("list"))
    return folder


@pytest.fixture
def channels(sketch, records, references):
    return {"examples": sketch.examples(records), "model": sketch.imported(references["first"].model, Model)}


def test_the_example_gives_what_graphgate_run_gives_and_the_stock_pusher_obeys(references, inputs, tmp_path):
    make_pipeline = runpy.run_path(str(EXAMPLE))["make_pipeline"]
    for name in CANDIDATES:
        reference = references[name]
        if name == "first":
            arguments = [reference.model, inputs / "rows.csv", inputs / "gate.pbtxt", tmp_path]
            with mock.patch("sys.argv", ["example", *map(str, arguments)]):
                runpy.run_path(str(EXAMPLE), run_name="__main__")
        else:
            LocalDagRunner().run(make_pipeline(Path(reference.model), inputs / "rows.csv", tfma_config(), tmp_path))
        types = ("InfraBlessing", "ModelEvaluation", "ModelBlessing", "PushedModel", "Model")
        validation, evaluation, blessing, push, model = (recorded(tmp_path, each)[-1] for each in types)
        assert_same_validation(validation.uri, reference)
        assert flag(validation) == (reference.refuser != "validate")
        assert_same_push(tmp_path / "serving", reference, reference.model)
        if not reference.evaluation:
            assert blessing.id < validation.id
            continue

        assert_same_evaluation(evaluation.uri, reference)
        assert flag(blessing) == flag(push, "pushed") == (reference.refuser is None)
        assert [path.name for path in Path(blessing.uri).iterdir()] == ["BLESSED" if flag(blessing) else "NOT_BLESSED"]
        assert (flag(blessing, "current_model_id"), text(blessing, "current_model")) == (model.id, reference.model)
        assert text(blessing, "baseline_model") == ("" if name == "first" else references["first"].model)
        assert tfma.load_validation_result(evaluation.uri).validation_ok == flag(blessing)
        assert len(list(tfma.load_metrics(evaluation.uri))) == 3


def test_the_stock_pusher_obeys_the_validators_refusal(sketch, channels):
    validator = InfraValidator(channels["model"], max_size=1e-6)
    sketch.run(validator, sketch.pusher(channels["model"], infra_blessing=validator.outputs["blessing"]))
    assert Path(sketch.latest("InfraBlessing").uri, "INFRA_NOT_BLESSED").exists()
    assert not flag(sketch.latest("PushedModel"), "pushed")
    assert not (sketch.folder / "serving").exists()


@pytest.mark.parametrize("ours", [Evaluator, InfraValidator])
def test_arguments_and_outputs_are_the_stock_ones(ours):
    theirs = getattr(stock, ours.__name__)
    names = list(inspect.signature(theirs).parameters)
    assert list(inspect.signature(ours).parameters)[: len(names)] == names
    assert {name: output.type for name, output in ours.SPEC_CLASS.OUTPUTS.items()} == {
        name: output.type for name, output in theirs.SPEC_CLASS.OUTPUTS.items()
    }


def test_several_splits_a_schema_and_a_config_given_at_run_time(sketch, channels, tmp_path):
    (tmp_path / "schema").mkdir()
    (tmp_path / "schema/schema.pbtxt").write_text('feature { name: "p" type: FLOAT }')
    config = RuntimeParameter("config", str, json_format.MessageToJson(tfma_config()))
    schema = sketch.imported(tmp_path / "schema", Schema)
    sketch.run(Evaluator(**channels, eval_config=config, schema=schema, example_splits=["train", "eval"]))
    evaluation = load_evaluation(sketch.latest("ModelEvaluation").uri)
    assert evaluation.blessed
    assert evaluation.artifact.properties["rows"] == ROWS + TRAINING_ROWS


def test_the_schema_is_obeyed(sketch, channels, tmp_path):
    (tmp_path / "schema").mkdir()
    (tmp_path / "schema/schema.pbtxt").write_text('feature { name: "region" type: INT }')
    with pytest.raises(InputError, match="region"):
        sketch.run(
            Evaluator(**channels, eval_config=tfma_config(), schema=sketch.imported(tmp_path / "schema", Schema))
        )


def test_with_no_config_the_eval_graph_is_measured_and_nothing_is_blessed(sketch, records, references, tmp_path):
    model = Exporter(references["first"].source, records, "label").run(tmp_path / "model")
    channels = {"examples": sketch.examples(records), "model": sketch.imported(model, Model)}
    slicing = evaluator_pb2.FeatureSlicingSpec(specs=[{"column_for_slicing": ["region"]}])
    evaluator = Evaluator(**channels, feature_slicing_spec=slicing)
    sketch.run(evaluator, sketch.pusher(channels["model"], model_blessing=evaluator.outputs["blessing"]))
    assert load_evaluation(sketch.latest("ModelEvaluation").uri).metrics.slice.nunique() == 3
    assert not flag(sketch.latest("PushedModel"), "pushed")


def test_stored_predictions_need_no_model(sketch, records, references):
    config = tfma_config(CONFIG.replace('label_key: "label"', 'label_key: "label" prediction_key: "p"'))
    sketch.run(Evaluator(sketch.examples(records), eval_config=config))
    assert_same_evaluation(sketch.latest("ModelEvaluation").uri, references["first"])


def test_a_broken_model_is_refused_and_the_pipeline_goes_on(sketch, records, references, tmp_path):
    shutil.copytree(references["first"].model, tmp_path / "model")
    graph = tmp_path / "model/Format-Serving/saved_model.pb"
    graph.write_bytes(graph.read_bytes()[:100])
    channels = {"examples": sketch.examples(records), "model": sketch.imported(tmp_path / "model", Model)}
    sketch.run(Evaluator(**channels, eval_config=tfma_config()), InfraValidator(**channels))
    for blessing in map(sketch.latest, ("ModelBlessing", "InfraBlessing")):
        assert not flag(blessing)
        assert "saved_model.pb" in text(blessing)


def test_the_stock_validators_specs_are_obeyed(sketch, channels, caplog):
    request = RequestSpec(
        split_name="train", tensorflow_serving={"tag_set": ["serve"], "signature_names": ["serving_default"]}
    )
    serving = ServingSpec(tensorflow_serving={"tags": ["latest"]}, local_docker={})
    limits = ValidationSpec(max_loading_time_seconds=600)
    sketch.run(InfraValidator(channels["model"], serving, channels["examples"], request, limits, batch_size=7))
    verdict = json.loads(Path(sketch.latest("InfraBlessing").uri, "verdict.json").read_text())
    assert (verdict["blessed"], verdict["measurements"]["examples"]) == (True, TRAINING_ROWS)
    assert [verdict["settings"][name] for name in ("max_load_seconds", "time_limit", "batch_size")] == [600, 600, 7]
    assert "serving_spec is not used" in caplog.text


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda c: Evaluator(**c, eval_config=tfma_config(), example_splits=["evl"]), 'did you mean "eval"'),
        (lambda c: Evaluator(**c, eval_config=RuntimeParameter("config", str, CONFIG)), "must be JSON"),
        (
            lambda c: InfraValidator(
                c["model"], request_spec=RequestSpec(tensorflow_serving={"signature_names": ["classify"]})
            ),
            'no signature "classify"',
        ),
    ],
)
def test_a_fault_in_the_input_fails_the_run(sketch, channels, make, message):
    with pytest.raises(InputError, match=message):
        sketch.run(make(channels))


def test_the_pipelines_beam_flags_arrive(sketch, channels):
    with pytest.raises(InputError, match="unknown flag --direct_num_worker;"):
        sketch.run(Evaluator(**channels, eval_config=tfma_config()), beam_args=["--direct_num_worker=2"])


@pytest.mark.parametrize(
    ("component", "arguments", "message"),
    [
        (Evaluator, {"module_file": "extractors.py"}, "custom metrics"),
        (Evaluator, {"fairness_indicator_thresholds": [0.5]}, "FairnessIndicators"),
        (Evaluator, {"example_splits": "eval"}, "list of names"),
        (Evaluator, {"eval_config": {"slicing_spec": {}}}, 'did you mean "slicing_specs"'),
        (Evaluator, {"eval_config": {}, "feature_slicing_spec": evaluator_pb2.FeatureSlicingSpec()}, "not both"),
        (InfraValidator, {"request_spec": RequestSpec(make_warmup=True)}, "make_warmup"),
        (InfraValidator, {"max_p99_ms": -1}, "above 0"),
    ],
)
def test_what_would_be_ignored_is_refused_before_the_pipeline_runs(channels, component, arguments, message):
    with pytest.raises(InputError, match=message):
        component(**channels, **arguments)
