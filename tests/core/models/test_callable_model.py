import sys
from types import ModuleType

import numpy as np
import pandas as pd
import pytest
from serving_models import batch_of, opened, predict
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from graphgate.core.errors import BadRowsError, InputError, ModelError

COLUMNS = {"fare": [1.0, 2.0, 3.0], "city": ["a", "bb", "a"], "pair": [[1, 2], [3, 4], [5, 6]], "label": [0, 1, 1]}


@pytest.fixture
def named(monkeypatch, request):
    """Gives an object an import path of its own."""

    def name(value):
        module = ModuleType(f"models_{abs(hash(request.node.name))}")
        module.model = value
        monkeypatch.setitem(sys.modules, module.__name__, module)
        return f"{module.__name__}:model"

    return name


def test_parameters_name_features(named):
    def model(fare, city, pair, scale=10):
        return fare * scale + pair[:, 1] + (city == "bb")

    assert predict(named(model), COLUMNS)["predictions"].tolist() == [12, 25, 36]


def test_a_dict_of_features_leaves_out_the_label(named):
    location = named(lambda features: {"seen": [",".join(features)] * len(features["fare"])})
    assert predict(location, COLUMNS, label_key="label")["seen"].tolist() == [b"fare,city,pair"] * 3


def test_records_come_serialized_and_in_batches_of_the_size_asked_for(named):
    location = named(lambda records: [(len(record), len(records)) for record in records])
    sizes = [len(record) for record in batch_of(COLUMNS).records.numpy()]
    assert predict(location, COLUMNS, inference_batch_size=2)["predictions"].T.tolist() == [sizes, [2, 2, 1]]


def test_an_estimator_gets_its_columns_with_their_gaps(named):
    columns = {"fare": [1.0, None, 3.0], "city": ["a", "b", None]}
    frame = pd.DataFrame({"fare": [1.0, np.nan, 3.0], "city": np.array(["a", "b", np.nan], object)})
    encode = make_column_transformer((SimpleImputer(), ["fare"]), (OneHotEncoder(), ["city"]))
    estimator = make_pipeline(encode, LogisticRegression()).fit(frame, [0, 1, 1])
    outputs = predict(f"{named(estimator)}.predict_proba", columns | {"label": [0, 1, 1]})
    np.testing.assert_allclose(outputs["predictions"], estimator.predict_proba(frame))


def test_a_row_that_raises_is_a_bad_row(named):
    with pytest.raises(BadRowsError, match="raised KeyError: 'bb'") as raised:
        predict(named(lambda city: [{"a": 1}[name] for name in city]), COLUMNS)
    assert raised.value.rows.tolist() == [1]


@pytest.mark.parametrize(
    ("model", "fault", "problem"),
    [
        (lambda fares: fares, InputError, 'no feature "fares"; did you mean "fare"'),
        (lambda: 1, InputError, "takes no features"),
        (LogisticRegression, InputError, "is not a function"),
        (lambda fare: fare[:2], ModelError, r"the shape \(2,\) for 3 rows"),
        (lambda fare: 1 / 0, ModelError, "fails on every row: .* raised ZeroDivisionError"),
    ],
)
def test_a_wrong_callable_is_explained(named, model, fault, problem):
    with pytest.raises(fault, match=problem):
        predict(named(model), COLUMNS)


@pytest.mark.parametrize(
    ("location", "problem"), [("no_such_models:f", "cannot be imported"), ("json:laods", 'did you mean "loads"')]
)
def test_a_wrong_import_path_is_explained(location, problem):
    with pytest.raises(InputError, match=problem):
        opened(location)
