import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from graphgate.core.slicing.key_arrays import encode_keys
from graphgate.core.slicing.keys import encode_key


@given(st.text(min_size=1), st.lists(st.integers(-(2**63), 2**63 - 1)))
@example("x", [0, -1, *(2**bits + step for bits in range(63) for step in (-1, 0))])
def test_integers_are_encoded_as_protobuf_would(feature, values):
    expected = [encode_key([(feature, value)]) for value in values]
    assert encode_keys(feature, np.array(values, np.int64)).to_pylist() == expected


@given(st.text(min_size=1), st.lists(st.binary()))
@example("x", [b"a" * length for length in (*range(140), 20_000)])
def test_text_is_encoded_as_protobuf_would(feature, values):
    expected = [encode_key([(feature, value)]) for value in values]
    assert encode_keys(feature, np.array(values, object)).to_pylist() == expected
