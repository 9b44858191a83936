"""The values that metrics' arguments may take. An argument means the same in every metric that has it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

MAX_THRESHOLDS = 1_000_000
FEATURE_ROOTS = ("features", "transformed_features", "combined_features")
HEAD_ROOTS = ("labels", "predictions", "example_weights")


@dataclass(frozen=True)
class Allowed:
    description: str
    accepts: Callable[[Any], bool]


def _number(low: float = -math.inf, high: float = math.inf) -> Allowed:
    bounds = "" if low == -math.inf else f" from {low:g} " + ("up" if high == math.inf else f"to {high:g}")
    return Allowed(f"a number{bounds}", lambda value: type(value) in (int, float) and low <= value <= high)


def _whole(low: int, high: int = 2**31 - 1) -> Allowed:
    bounds = f"from {low} " + ("up" if high == 2**31 - 1 else f"to {high:,}")
    return Allowed(f"a whole number {bounds}", lambda value: type(value) is int and low <= value <= high)


def _list(item: Allowed, *, or_one: bool = False) -> Allowed:
    return Allowed(
        f"{item.description}, or a list of them" if or_one else f"a list, each item {item.description}",
        lambda v: (bool(v) and all(map(item.accepts, v))) if isinstance(v, tuple) else or_one and item.accepts(v),
    )


def _one_of(*choices: str) -> Allowed:
    listed = " or ".join(f'"{choice}"' for choice in choices)
    return Allowed(listed, lambda value: isinstance(value, str) and value.lower() in map(str.lower, choices))


def _is_path(value: Any) -> bool:
    if not _list(_TEXT).accepts(value):
        return False
    return value[0] in FEATURE_ROOTS if len(value) == 2 else len(value) == 1 and value[0] in HEAD_ROOTS


_TEXT = Allowed("some text", lambda value: isinstance(value, str) and bool(value))
_FLAG = Allowed("true or false", lambda value: isinstance(value, bool))
_FINITE = Allowed("a finite number", lambda value: _number().accepts(value) and math.isfinite(value))
_PATH = Allowed('["features", NAME], ["labels"], ["predictions"] or ["example_weights"]', _is_path)

_ALLOWED = {
    **dict.fromkeys(("name", "gain_key", "label_key"), _TEXT),
    **dict.fromkeys(("from_logits", "apply_class_balancing", "sparse_y_true", "sparse_y_pred"), _FLAG),
    **dict.fromkeys(("left", "right"), _FINITE),
    **dict.fromkeys(("feature_key_path", "example_weights_key_path"), _PATH),
    **dict.fromkeys(("k", "top_k", "num_classes"), _whole(1)),
    **dict.fromkeys(("class_id", "num_regressors"), _whole(0)),
    **dict.fromkeys(("beta", "gamma", "delta"), _number(0)),
    **dict.fromkeys(
        ("recall", "precision", "sensitivity", "specificity", "false_positive_rate"), _list(_number(0, 1), or_one=True)
    ),
    "threshold": _number(),
    "thresholds": _list(_number(), or_one=True),
    "num_thresholds": _whole(2, MAX_THRESHOLDS),
    "num_buckets": _whole(1, MAX_THRESHOLDS),
    "top_k_list": _list(_whole(1)),
    "target_class_ids": _list(_whole(0)),
    "ignore_class": _whole(-(2**31)),
    "label_smoothing": _number(0, 1),
    "alpha": _list(_number(0), or_one=True),
    "normalizer": _list(_FINITE, or_one=True),
    "curve": _one_of("ROC", "PR"),
    "summation_method": _one_of("interpolation", "minoring", "majoring"),
    "class_aggregation": _one_of("uniform_average", "variance_weighted_average"),
    "average": _one_of("micro", "macro", "weighted"),
    "convert_to": _one_of("json"),
}

# Keras writes these into its configs. With these values they change nothing.
_NEUTRAL: dict[str, tuple[Any, ...]] = {
    "dtype": ("float16", "bfloat16", "float32", "float64"),
    "axis": (-1, 1),
    "reduction": ("auto", "sum_over_batch_size", "mean", "none"),
    "multi_label": (False,),
    "from_logits": (False,),
}


def allowed(name: str) -> Allowed:
    return _TEXT if name.endswith("_name") else _ALLOWED[name]


def is_neutral(name: str, value: Any) -> bool:
    return value in _NEUTRAL.get(name, ())


def as_tuple(value: float | tuple[float, ...]) -> tuple[float, ...]:
    return value if isinstance(value, tuple) else (value,)
