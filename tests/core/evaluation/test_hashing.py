import numpy as np
from scipy import stats

from graphgate.core.data.column import Column
from graphgate.core.evaluation.hashing import deal, identify_values


def test_folds_are_even_and_unrelated_to_any_period_stream_or_seed():
    positions = np.arange(100_000)
    folds = deal(positions, 20, 0, 0)
    assert stats.chisquare(np.bincount(folds)).pvalue > 0.001
    for other in (positions % 20, deal(positions, 20, 1, 0), deal(positions, 20, 0, 1), np.roll(folds, 1)):
        assert stats.chisquare(np.bincount(folds * 20 + other)).pvalue > 0.001


def test_a_value_has_one_identity_however_a_batch_codes_it():
    words = np.array([b"a", b"b"], object)
    coded = identify_values(Column(np.array([1, 0]), None, words))
    assert coded.tolist() == identify_values(Column(words[::-1])).tolist()
    assert identify_values(Column(np.array([3, 0]))).tolist() == identify_values(Column(np.array([3.0, -0.0]))).tolist()
