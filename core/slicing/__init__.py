"""Columns to integer slice ids."""
