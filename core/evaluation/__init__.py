"""The steps of an evaluation: plan, score, accumulate, finish."""
