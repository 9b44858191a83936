"""A user's own package, which workers import by name."""
