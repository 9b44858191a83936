"""Proving that a model works: in processes of its own, over examples, against a baseline and within budgets."""
