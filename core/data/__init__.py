"""Files and tables as columnar batches."""
