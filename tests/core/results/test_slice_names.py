"""Keys read as arrays, against protobuf's parser and plain Python."""

import json
import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from graphgate.core.results.json_text import json_numbers
from graphgate.core.results.slice_names import slice_names, values_json
from graphgate.core.slicing.key_parts import KeyParts
from graphgate.core.slicing.keys import decode_key, encode_key, slice_text, value_text
from graphgate.core.slicing.specs import Facet, SliceSpec

values = st.one_of(
    st.binary(max_size=6),
    st.text(max_size=6).map(str.encode),
    st.sampled_from([b"1", b"[1, 2)", b"x" * 127, b"x" * 20_000, 1, 1.0, float(np.float32(0.1)), math.nan]),
    st.integers(-(2**63), 2**63 - 1),
    st.floats(),
)
features = st.sampled_from(["a", "b", 'é"', "long" * 40])
keys = st.lists(st.dictionaries(features, values, max_size=3).map(lambda parts: encode_key(parts.items())), max_size=12)


def as_json(value):
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    return float(value_text(value)) if isinstance(value, float) else value


@given(keys)
def test_names(keys):
    texts, objects = slice_names(keys)
    assert texts == list(map(slice_text, keys))
    assert objects == [values_json({feature: as_json(value) for feature, value in decode_key(key)}) for key in keys]


@given(keys)
def test_matching(keys):
    parts = KeyParts(keys)
    forms = [{}, {"value": "1"}, {"value": "0.1"}, {"value": "nan"}, {"boundaries": (1.0, 2.0)}]
    specs = [SliceSpec(), *(SliceSpec((Facet("a", **form), *rest)) for form in forms for rest in ((), (Facet("b"),)))]
    for spec in specs:
        assert list(parts.matching(spec)) == [
            tuple(slice_) == spec.features and all(facet.admits(slice_[facet.feature]) for facet in spec.facets)
            for slice_ in (dict(decode_key(key)) for key in keys)
        ]


@given(st.lists(st.floats()))
def test_numbers_are_strict_json_and_lose_nothing(numbers):
    texts = json_numbers(np.array(numbers, float)).to_pylist()
    read = [json.loads(text, parse_int=float, parse_constant=lambda name: name) for text in texts]
    assert read == [None if math.isnan(number) else number for number in numbers]
