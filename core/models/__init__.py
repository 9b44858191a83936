"""One small interface to every kind of model: a batch in, named arrays out."""
