"""What the terminal says of an export."""

from ...core.artifacts import Artifact
from .text import say


def show_export(artifact: Artifact) -> None:
    made = artifact.properties
    for note in made["notes"]:
        say("note", "yellow", note)
    lines = [f"{made['source']} to {artifact.path}", f"  signatures: {', '.join(made['signatures'])}"]
    if made["eval_graph"]:
        lines.append(f"  eval graph metrics: {', '.join(made['metrics']) or 'none'}")
    if made["recorded_rows"]:
        lines.append(f"  recorded the source's outputs on {made['recorded_rows']} rows")
    say("EXPORTED", "green", "\n".join(lines))
