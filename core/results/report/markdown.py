"""A short summary of an evaluation, for a pull request."""

import re
from collections.abc import Sequence

from .encoding import Json

_MOST_LINES = 10
_TITLES = {"blessed": "✅ Model blessed", "refused": "❌ Model refused", "ungated": "Model evaluated, with no gate"}
# Markup anywhere; an underscore unless inside a word; and what would start a list or a rule.
_MARKUP = re.compile(r"[\\`*\[\]<>|~$&#]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=\d)[.)](?= )")
# GitHub makes mentions, issue links, web links and emoji of these even when they are escaped.
_LIVE = re.compile(r"[@#]|:(?=\S)|www(?=\.)|GH(?=-\d)", re.IGNORECASE)


def render_summary(content: Json) -> str:
    verdict, facts = content["verdict"], content["facts"]
    blocks = [f"## {_TITLES[verdict['status']]}", _text(verdict["reason"])]
    if failures := [_text(check["sentence"]) for check in verdict["listed"]["failed"]]:
        blocks.append(_list(failures, verdict["counts"]["failed"]))
    if content["headline"]:
        blocks.append(_metric_table(content["headline"]))
    if discovered := content["discovered"]:
        against = {"loss": "elsewhere", "regression": "for the baseline"}
        lines = [
            f"{_text(found['slice'])} ({found['size']} rows): loss {found['loss']}, against {found['reference']} "
            + against[found["kind"]]
            for found in discovered
        ]
        blocks += ["**Discovered slices**", _list(lines, len(lines))]
    set_aside = f" ({facts['rowsSetAside']:,} more set aside as faulty)" if facts["rowsSetAside"] else ""
    blocks.append(f"{facts['rows']:,} rows{set_aside} of {_text(facts['data'])}. The details are in `report.html`.")
    return "\n\n".join(blocks) + "\n"


def _list(lines: Sequence[str], total: int) -> str:
    more = [f"and {total - _MOST_LINES:,} more"] if total > _MOST_LINES else []
    return "\n".join(f"- {line}" for line in [*lines[:_MOST_LINES], *more])


def _metric_table(metrics: Sequence[Json]) -> str:
    def cell(own: Json | None) -> str:
        return "" if not own else f"{own['value']} ({own['interval']})" if own["interval"] else str(own["value"])

    width = 4 if any(metric["baseline"] for metric in metrics) else 2
    rows = [["Overall", "Value", "Baseline", "Change"], ["---", "--:", "--:", "--:"]]
    rows += [[_text(own["name"]), cell(own), cell(own["baseline"]), cell(own["change"])] for own in metrics]
    return "\n".join(f"| {' | '.join(row[:width])} |" for row in rows)


def _text(text: str) -> str:
    """Text that Markdown shows as it is. It has no line breaks, as content spells them out."""
    return _LIVE.sub("\\g<0>\N{WORD JOINER}", _MARKUP.sub(r"\\\g<0>", text.strip()))
