import numpy as np
import pytest

from graphgate.core.data.column import Column
from graphgate.core.validation.answers import first_difference


def column(rows):
    return Column.from_lengths(np.array([value for row in rows for value in row]), np.array(list(map(len, rows))))


@pytest.mark.parametrize(
    ("got", "expected", "row"),
    [
        ([[1.0], [2.0001]], [[1.0], [2.0]], None),
        ([[1.0], [2.001]], [[1.0], [2.0]], 1),
        ([[1e6], [1e6], [1.5]], [[1e6], [1e6], [1.0]], None),  # large terms that nearly cancel
        ([[1e6], [1.0], [1.5]], [[1e6], [1.0], [1.0]], 2),  # one large value excuses nothing
        ([[1e-8]], [[0.0]], None),
        ([[np.nan], [np.inf]], [[np.nan], [np.inf]], None),
        ([[1.0], [np.nan]], [[1.0], [1.0]], 1),
        ([[10**12], [10**12 + 1]], [[10**12], [10**12]], 1),
        ([[1, 2], [3]], [[1, 2], [3, 0]], 1),
    ],
)
def test_the_first_row_that_differs(got, expected, row):
    difference = first_difference(column(got), column(expected), 1e-4)
    assert (difference and difference.row) == row


def test_padding_is_not_compared():
    assert first_difference(column([[1], [3]]), column([[1, 0], [3, 0]]), 1e-4, padded=True) is None
    assert first_difference(column([[1], [4]]), column([[1, 0], [3, 0]]), 1e-4, padded=True).row == 1
