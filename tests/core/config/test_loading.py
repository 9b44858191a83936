import json

import pytest
from google.protobuf import json_format, text_format

from graphgate.core.config.config_pb2 import EvalConfig
from graphgate.core.config.loading import load_config
from graphgate.core.errors import InputError

TEXT = """
model_specs { label_key: "étiquette" is_baseline: true }
slicing_specs {}
slicing_specs { feature_keys: "hour" feature_values { key: "zip" value: "02134" } }
metrics_specs {
  binarize { class_ids { values: [0, 1] } }
  metrics {
    class_name: "Precision" config: '{"thresholds": [0.5, 0.001]}'
    threshold { change_threshold { absolute { value: -0.001 } direction: HIGHER_IS_BETTER } }
  }
}
"""
YAML = """
model_specs:
  label_key: étiquette
  is_baseline: yes
slicing_specs:
  - {}
  - feature_keys: hour
    feature_values: {zip: 02134}
metrics_specs:
  - binarize: {class_ids: [0, 1]}
    metrics:
      - class_name: Precision
        config: {thresholds: [0.50, 1e-3]}
        threshold: {change_threshold: {absolute: {value: -1e-3}, direction: HIGHER_IS_BETTER}}
"""
EXPECTED = text_format.Parse(TEXT, EvalConfig())
FORMS = {"c.pbtxt": TEXT, "c.yaml": YAML, "c.json": json_format.MessageToJson(EXPECTED)}


def load(tmp_path, name, text, encoding="utf-8"):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return load_config(tmp_path / name)


@pytest.mark.parametrize("name", FORMS)
@pytest.mark.parametrize(("newline", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig")])
def test_every_form_gives_the_same_config(tmp_path, name, newline, encoding):
    assert load(tmp_path, name, FORMS[name].replace("\n", newline), encoding) == EXPECTED


def test_a_message_or_dictionary_is_copied():
    assert load_config(EXPECTED) == load_config(json_format.MessageToDict(EXPECTED)) == EXPECTED
    assert load_config(EXPECTED) is not EXPECTED


def test_an_evaluations_own_config_file_loads(tmp_path):
    run = {"evalConfig": json_format.MessageToDict(EXPECTED), "version": "1"}
    assert load(tmp_path, "eval_config.json", json.dumps(run)) == EXPECTED


@pytest.mark.parametrize("value", ["no", "1.10", "12:30", "2024-01-01", "1_000", "007", "1e3"])
def test_yaml_keeps_the_spelling_of_a_feature_value(tmp_path, value):
    loaded = load(tmp_path, "c.yaml", f"slicing_specs:\n- feature_values:\n    key: {value}")
    assert loaded.slicing_specs[0].feature_values["key"] == value


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("c.pbtxt", "\nmodel_specs { labl_key: 'y' }", r'line 2: ModelSpec has no field "labl_key".*"label_key"'),
        ("c.pbtxt", "model_specs { label_key: 'a' label_key: 'b' }", "multiple"),
        ("c.pbtxt", "model_specs {", "c.pbtxt"),
        ("c.yaml", "model_specs: [{labl_key: y}]", r'"label_key".*model_specs\[0\]'),
        ("c.yaml", "options: {}\noptions: {}", '"options" is given 2 times'),
        ("c.json", '{"options": {}, "options": {}}', '"options" is given 2 times'),
        ("c.json", '{"modelSpecs": [], "model_specs": []}', "two spellings"),
        ("c.yaml", "metrics_specs:\n- metrics:\n  - threshold:\n", r"metrics\[0\].threshold has no value"),
        ("c.yaml", "slicing_specs: [{feature_values: {flag: True}}]", "put it in quotes"),
        ("c.yaml", "options: {confidence_intervals: {method: JACKNIFE}}", '"JACKKNIFE"'),
        ("c.yaml", "a: [", "does not parse"),
        ("c.yaml", "a: !!python/object/apply:os.getcwd []", "does not parse"),
        ("c.yaml", "", "is empty"),
        ("c.json", "[" * 100_000, "does not parse"),
    ],
    ids=range(14),
)
def test_a_mistake_is_named(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, name, text)


def test_other_encodings_and_missing_files_are_named(tmp_path):
    with pytest.raises(InputError, match="save it as UTF-8"):
        load(tmp_path, "c.pbtxt", TEXT, "utf-16")
    with pytest.raises(InputError, match="there is no file"):
        load_config(tmp_path / "absent.yaml")
