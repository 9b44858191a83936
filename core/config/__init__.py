"""The config schema, and reading and checking config files."""
