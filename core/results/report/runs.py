"""The same metrics and slices, followed across several evaluations."""

from collections.abc import Sequence

import numpy as np

from ...arrays import Array
from .encoding import BYTES_PER_NUMBER, Json, decimals_for, pack, shown, unpack

MOST_RUNS = 200
_RUN_BYTES = 700_000
_MOST_SLICES = 300
_MOST_METRICS = 40
_FIELDS = "value", "lower", "upper"


def run_data(paths: Sequence[str], contents: Sequence[Json]) -> Json:
    """For each metric, [runs, slices] arrays of each run's candidate. The last run's slices and metrics come first."""
    tables = [content["slices"] for content in contents]
    metrics = list(dict.fromkeys(metric["name"] for table in reversed(tables) for metric in table["metrics"]))
    names = list(dict.fromkeys(name for table in reversed(tables) for name in table["names"]))
    kept_metrics = metrics[:_MOST_METRICS]
    bytes_per_slice = max(len(kept_metrics), 1) * len(tables) * len(_FIELDS) * BYTES_PER_NUMBER
    kept_names = names[: min(_MOST_SLICES, int(_RUN_BYTES / bytes_per_slice))]
    values = np.stack([_values(table, kept_metrics, kept_names) for table in tables], axis=2)
    return {
        "runs": [
            {
                "name": shown(name, 120),
                "status": content["verdict"]["status"],
                "reason": shown(content["verdict"]["reason"], 200),
                "rows": content["facts"]["rows"],
            }
            for name, content in zip(_short_names(paths), contents, strict=True)
        ],
        "names": kept_names,
        "isPartial": len(kept_names) < len(names) or len(kept_metrics) < len(metrics),
        "metrics": [
            {"name": name, "decimals": decimals_for(own[0]), **dict(zip(_FIELDS, map(pack, own), strict=True))}
            for name, own in zip(kept_metrics, values, strict=True)
        ],
    }


def _values(table: Json, metrics: list[str], names: list[str]) -> Array:
    """[metrics, fields, slices]; NaN where this run's report lacks the metric or the slice."""
    position_of = {name: position for position, name in enumerate(table["names"])}
    positions = np.array([position_of.get(name, -1) for name in names], np.intp)
    values = np.full((len(metrics), len(_FIELDS), len(names)), np.nan)
    for metric in table["metrics"]:
        for series in metric["series"]:
            if metric["name"] in metrics and series["model"] == table["candidates"][0] and not series["isDiff"]:
                for own, field in zip(values[metrics.index(metric["name"])], _FIELDS, strict=True):
                    if field in series:
                        own[:] = np.append(unpack(series[field]), np.nan)[positions]
    return values


def _short_names(paths: Sequence[str]) -> list[str]:
    """The paths without the folders that all of them start or end with."""
    parts = [path.rstrip("/").split("/") for path in paths]
    for end in 0, -1:
        while min(map(len, parts)) > 1 and len({own[end] for own in parts}) == 1:
            for own in parts:
                del own[end]
    return ["/".join(own) for own in parts]
