"""The names in a node map, as they are stored: `$Bytes$age`, `$Tuple$2$3$8$buy$logistic`."""

from ..errors import ModelError

Key = str | tuple[str, ...]

_STRING = b"$Bytes$"
_TUPLE = b"$Tuple$"


def encode_key(key: Key) -> bytes:
    if isinstance(key, str):
        return _STRING + key.encode()
    if not isinstance(key, tuple) or not all(isinstance(part, str) for part in key):
        raise TypeError(f"a key is a string or a tuple of strings, not {key!r}")
    parts = [part.encode() for part in key]
    numbers = [len(parts), *map(len, parts)]
    return _TUPLE + b"".join(b"%d$" % number for number in numbers) + b"$".join(parts)


def decode_key(encoded: bytes) -> Key:
    try:
        key = encoded.removeprefix(_STRING).decode() if encoded.startswith(_STRING) else _decode_tuple(encoded)
        # Encoding it again checks the prefix, the lengths and the separators all at once.
        if encode_key(key) == encoded:
            return key
    except (ValueError, OverflowError):
        pass
    raise ModelError(f"{encoded!r} is not an encoded key: a key is UTF-8 that starts with $Bytes$ or $Tuple$")


def flat_name(key: Key) -> str:
    """The key as a signature spells it."""
    return key if isinstance(key, str) else "/".join(key)


def _decode_tuple(encoded: bytes) -> tuple[str, ...]:
    count, rest = encoded.removeprefix(_TUPLE).split(b"$", 1)
    *lengths, rest = rest.split(b"$", int(count))
    parts = []
    for length in map(int, lengths):  # parts may hold "$", so only their lengths tell them apart
        parts.append(rest[:length].decode())
        rest = rest[length + 1 :]
    return tuple(parts)
