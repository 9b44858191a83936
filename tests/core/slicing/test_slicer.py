import itertools
import math

import numpy as np
import pytest
from google.protobuf import text_format
from hypothesis import given
from hypothesis import strategies as st

from graphgate.core.config.config_pb2 import SlicingSpec
from graphgate.core.data.column import Column
from graphgate.core.errors import InputError
from graphgate.core.slicing import slicer
from graphgate.core.slicing.key_parts import KeyParts
from graphgate.core.slicing.keys import decode_key, encode_key, slice_text
from graphgate.core.slicing.specs import SliceSpec


def spec(text):
    return SliceSpec.of(text_format.Parse(text, SlicingSpec()))


def column(rows, dtype):
    return Column.from_lengths(np.array([v for row in rows for v in row], dtype), np.array([len(row) for row in rows]))


def slices(specs, features):
    keys, membership = slicer.slice_rows(specs, features, len(next(iter(features.values()))))
    keys = keys.to_pylist()
    assert len(set(keys)) == len(keys) == membership.count
    assert np.any([KeyParts(keys).matching(each) for each in specs], axis=0).all()
    return {key: sorted(membership.rows[membership.slices == index]) for index, key in enumerate(keys)}


def named(text, values, dtype):
    found = slices([spec(text)], {"x": column([[value] for value in values], dtype)})
    return {slice_text(key): rows for key, rows in found.items()}


ROW = st.fixed_dictionaries(
    {
        "a": st.lists(st.integers(0, 3), max_size=3),
        "b": st.lists(st.sampled_from([b"0", b"1", b"", b"\xff"]), max_size=3),
        "c": st.lists(st.sampled_from([0.0, 1.0, 2.5]), min_size=1, max_size=1),
    }
)
CHOICE = st.dictionaries(st.sampled_from("abc"), st.sampled_from([None, "0", "1"]))


@given(st.lists(ROW, min_size=1, max_size=12), st.lists(CHOICE, min_size=1, max_size=4))
def test_slices_are_those_of_a_loop_over_rows(rows, choices):
    expected = {}
    for (index, row), choice in itertools.product(enumerate(rows), choices):
        options = [
            [(name, value) for value in row[name] if wanted is None or value in (wanted.encode(), int(wanted))]
            for name, wanted in choice.items()
        ]
        for parts in itertools.product(*options):
            expected.setdefault(encode_key(parts), set()).add(index)
    specs = [
        SliceSpec.of(
            SlicingSpec(
                feature_keys=[name for name, value in choice.items() if value is None],
                feature_values={name: value for name, value in choice.items() if value is not None},
            )
        )
        for choice in choices
    ]
    dtypes = {"a": np.int64, "b": object, "c": np.float32}
    features = {name: column([row[name] for row in rows], dtype) for name, dtype in dtypes.items()}
    assert slices(specs, features) == {key: sorted(members) for key, members in expected.items()}


@pytest.mark.parametrize(
    ("wanted", "values", "dtype"),
    [
        ("10001", [b"1", b"10001"], object),
        ("02134", [b"2134", b"02134"], object),
        ("0.1", [0.2, 0.1], np.float32),
        ("0.1", [0.2, 0.1], np.float64),
        ("5", [4.5, 5.0], np.float32),
        ("5.0", [4, 5], np.int64),
        ("True", [0, 1], np.int64),
        ("nan", [1.0, math.nan], np.float32),
        (r"caf\\xe9", [b"cafe", b"caf\xe9"], object),
        ("9007199254740993", [2**53, 2**53 + 1], np.int64),
    ],
)
def test_a_named_value_is_read_as_the_features_type(wanted, values, dtype):
    assert list(named(f'feature_values {{ key: "x" value: "{wanted}" }}', values, dtype).values()) == [[1]]


def test_zeros_and_nans_make_one_slice_each_and_close_doubles_do_not():
    found = named('feature_keys: "x"', [0.0, -0.0, math.nan, -math.nan, 1e8 + 1, 1e8 + 2], np.float64)
    assert found == {"x=0.0": [0, 1], "x=nan": [2, 3], "x=100000001.0": [4], "x=100000002.0": [5]}


def test_a_boundary_belongs_to_the_bucket_above_it():
    text = 'feature_ranges { key: "x" value { boundaries: [0.7, 10] } }'
    found = named(text, [0.1, 0.7, 9.9, 10, math.nan], np.float32)
    assert found == {"x=[-inf, 0.7)": [0], "x=[0.7, 10)": [1, 2], "x=[10, inf)": [3], "x=nan": [4]}
    with pytest.raises(InputError, match="holds text"):
        named(text, [b"a"], object)


@given(
    st.dictionaries(st.text(min_size=1), st.binary() | st.integers(-(2**63), 2**63 - 1) | st.floats(allow_nan=False))
)
def test_a_key_decodes_to_its_values(values):
    assert decode_key(encode_key(values.items())) == tuple(sorted(values.items()))


def test_a_cross_that_explodes_is_refused_before_it_is_built():
    many = column([range(500)] * 2, np.int64)
    with pytest.raises(InputError, match="limit"):
        slicer.slice_rows([spec('feature_keys: ["a", "b", "c"]')], {"a": many, "b": many, "c": many}, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('slice_keys_sql: "SELECT 1"', "slice_keys_sql is not supported"),
        ('feature_keys: ["a", "a"]', "twice"),
        ('feature_keys: ""', "empty name"),
        ('feature_ranges { key: "a" value { boundaries: [2, 1] } }', "rising"),
        ('feature_ranges { key: "a" value {} }', "rising"),
    ],
)
def test_a_bad_spec_is_named(text, message):
    with pytest.raises(InputError, match=message):
        spec(text)
