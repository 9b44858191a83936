"""Portable computations: functions that travel as a proto, with no pickled code."""
