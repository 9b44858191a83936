import pytest
from known_cases import config

from graphgate.core.config.binding import bind_models
from graphgate.core.errors import InputError

PAIR = 'model_specs { name: "new" } model_specs { name: "old" is_baseline: true }'


def bound(text, models, baseline=None):
    parsed = config(text)
    locations = bind_models(parsed, models, baseline)
    return [(spec.name, spec.is_baseline, locations.get(spec.name)) for spec in parsed.model_specs]


@pytest.mark.parametrize(
    ("text", "models", "baseline", "expected"),
    [
        ("", {"": "m"}, None, [("", False, "m")]),
        ('model_specs { name: "only" }', {"only": "m"}, None, [("", False, "m")]),
        ("", {"": "m"}, "b", [("candidate", False, "m"), ("baseline", True, "b")]),
        ("", {"x": "m", "y": "n"}, "b", [("x", False, "m"), ("y", False, "n"), ("baseline", True, "b")]),
        (PAIR, {"": "m"}, "b", [("new", False, "m"), ("old", True, "b")]),
        (PAIR, {"old": "b", "new": "m"}, None, [("new", False, "m"), ("old", True, "b")]),
        (PAIR, {"": "m"}, None, [("", False, "m")]),
        ('model_specs { prediction_key: "p" }', {}, None, [("", False, None)]),
        (
            "model_specs {} "
            'model_specs { is_baseline: true prediction_key: "p" model_type: "materialized_prediction" }',
            {"": "m"},
            None,
            [("candidate", False, "m"), ("baseline", True, None)],
        ),
    ],
)
def test_models_meet_their_specs(text, models, baseline, expected):
    assert bound(text, models, baseline) == expected


def test_a_first_run_drops_the_metrics_that_were_for_the_baseline_alone():
    parsed = config(
        PAIR + 'metrics_specs { model_names: "old" metrics { class_name: "AUC" } }'
        'metrics_specs { model_names: ["old", "new"] metrics { class_name: "Recall" } }'
    )
    bind_models(parsed, {"": "m"}, None)
    assert [metric.class_name for spec in parsed.metrics_specs for metric in spec.metrics] == ["Recall"]


@pytest.mark.parametrize(
    ("text", "models", "baseline", "message"),
    [
        ("", {}, None, "nothing to evaluate"),
        (PAIR, {"nwe": "m"}, None, 'did you mean "new"'),
        (PAIR + 'metrics_specs { model_names: "olf" }', {"": "m"}, "b", 'did you mean "old"'),
        ('model_specs { name: "a" } model_specs { name: "b" }', {"": "m"}, None, "NAME=PATH"),
        ('model_specs { name: "a" } model_specs { name: "b" }', {"a": "m"}, None, "nothing to evaluate"),
        ('model_specs { name: "a" } model_specs { name: "b" }', {"a": "m", "b": "n"}, "c", "is_baseline"),
        ("model_specs {} model_specs {}", {"": "m"}, None, "name of its own"),
        ("model_specs { is_baseline: true }", {"": "m"}, None, "no candidate"),
    ],
)
def test_a_mismatch_is_named(text, models, baseline, message):
    with pytest.raises(InputError, match=message):
        bound(text, models, baseline)
