"""The components as steps of other orchestrators. Each subpackage needs its orchestrator installed."""
