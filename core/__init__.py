"""The domain, free of Beam transforms."""
