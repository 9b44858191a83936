"""The search for slices on which a model does badly, among single features and pairs."""
