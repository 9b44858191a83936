"""The names of an evaluation's own files, and which of them a config may turn off.

TFMA's loaders read every file that starts with `metrics`, `plots`, `validations` or `attributions`, so no other may.
"""

from collections.abc import Iterable

from ..errors import InputError, suggest

RESULTS = "results.parquet"

METRICS = "metrics"
PLOTS = "plots"
VALIDATIONS = "validations"
SET_ASIDE = "set_aside_rows.jsonl"
DISCOVERED = "discovered_slices.json"
EVAL_CONFIG = "eval_config.json"

# TFMA's names. The last two are never written, so turning them off is always honoured.
_OPTIONAL = (METRICS, PLOTS, VALIDATIONS, EVAL_CONFIG, "attributions", "analysis")


def check_disabled_outputs(names: Iterable[str]) -> None:
    for name in names:
        if name not in _OPTIONAL:
            raise InputError(
                f'"{name}" is not an output that can be disabled; {suggest(name, _OPTIONAL)} (options.disabled_outputs)'
            )
