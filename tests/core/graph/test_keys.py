import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphgate.core.errors import ModelError
from graphgate.core.graph import decode_key, encode_key

TEXT = st.text() | st.text("$0123é")


@pytest.mark.parametrize(
    ("key", "stored"),
    [
        ("age", b"$Bytes$age"),
        ("", b"$Bytes$"),
        (("buy", "logistic"), b"$Tuple$2$3$8$buy$logistic"),
        (("é$", "b"), b"$Tuple$2$3$1$\xc3\xa9$$b"),
    ],
)
def test_keys_are_stored_as_the_format_says(key, stored):
    assert encode_key(key) == stored
    assert decode_key(stored) == key


@given(TEXT | st.lists(TEXT, max_size=4).map(tuple))
def test_any_key_comes_back(key):
    assert decode_key(encode_key(key)) == key


@pytest.mark.parametrize(
    "stored", [b"age", b"", b"$Bytes$\xff", b"$Tuple$2$3$buy", b"$Tuple$1$9$buy", b"$Tuple$x$", b"$Tuple$-1$a"]
)
def test_a_damaged_key_is_refused(stored):
    with pytest.raises(ModelError, match="is not an encoded key"):
        decode_key(stored)


@pytest.mark.parametrize("key", [3, b"age", ("a", 1), ["a"]])
def test_only_strings_and_tuples_of_them_are_keys(key):
    with pytest.raises(TypeError, match="a string or a tuple of strings"):
        encode_key(key)
