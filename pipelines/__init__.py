"""The command line, the DAG runner and the orchestrator adapters."""
