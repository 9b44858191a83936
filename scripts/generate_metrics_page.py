"""Rewrites the tables of docs/metrics.md from the registry: python scripts/generate_metrics_page.py"""

import inspect
import json
from pathlib import Path

from graphgate.core.metrics.families import LEFT_OUT
from graphgate.core.metrics.registry import DEFINITIONS, Definition
from graphgate.core.metrics.requests import shared_arguments

PAGE = Path(__file__).resolve().parent.parent / "docs" / "metrics.md"
MARK = "<!-- The rest of this page is written by scripts/generate_metrics_page.py. -->\n"

TITLES = {
    "counts": "Counts and means of features",
    "rates": "Counts and rates at a threshold",
    "fairness": "Fairness",
    "areas": "Areas",
    "operating_points": "Operating points",
    "matrices": "Confusion matrices and their plots",
    "calibration": "Calibration and discrimination",
    "accuracies": "Accuracies",
    "losses": "Losses",
    "regression": "Regression",
    "ranking": "Ranking",
    "comparisons": "Candidate against baseline",
}


def quoted(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in dict.fromkeys(names))


def argument(name: str, default: object) -> str:
    if default is inspect.Parameter.empty:
        return f"**`{name}`**"
    return f"`{name}`" if default is None or name.endswith("_name") else f"`{name}={json.dumps(default)}`"


def row(definition: Definition) -> str:
    parameters = {**definition.parameters, **dict.fromkeys(shared_arguments(definition))}
    arguments = ", ".join(argument(name, default) for name, default in parameters.items() if name != "name")
    own_names = [default for name, default in definition.parameters.items() if name.endswith("name")]
    names = quoted([name for name in own_names if name] if own_names else list(definition.names.values()))
    return f"| {quoted(list(definition.names))} | {names} | {arguments} | {' '.join(definition.summary.split())} |"


def tables() -> str:
    families: dict[str, dict[str, None]] = {family: {} for family in TITLES}
    for definition in DEFINITIONS.values():
        families[definition.family][row(definition)] = None
    lines = []
    for family, rows in families.items():
        lines += ["", f"### {TITLES[family]}", "", "| Class | Name | Arguments | Value |", "|---|---|---|---|", *rows]
    lines += ["", "### Refused by name", "", "| Kind | Classes |", "|---|---|"]
    for kind in dict.fromkeys(LEFT_OUT.values()):
        lines.append(f"| {kind} | {quoted([name for name in LEFT_OUT if LEFT_OUT[name] == kind])} |")
    return "\n".join(lines) + "\n"


def page() -> str:
    return PAGE.read_text(encoding="utf-8").partition(MARK)[0] + MARK + tables()


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
