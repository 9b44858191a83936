"""Changes since the baseline that would break a client which works with it."""

from collections.abc import Iterator, Sequence
from typing import Any

import tensorflow as tf

from ..errors import InputError, ModelError
from ..graph.checks.findings import Code, Finding
from ..graph.eval_layout import EVAL_SIGNATURE, eval_generation
from ..graph.meta_graph import read_saved_model, select_meta_graph, signature_defs, tags_of
from ..graph.nodes import tensors_of, type_spec
from ..graph.parsers import ParsedFeature, find_parsing


def read_baseline(folder: str, tags: str | Sequence[str] | None) -> Any:
    """Its graph with the given tags, or else the one that would be served."""
    try:
        saved_model = read_saved_model(folder)
        return select_meta_graph(saved_model, tags if len(saved_model.meta_graphs) > 1 else None)
    except (InputError, ModelError) as error:  # no reason to refuse the candidate
        raise InputError(f"the baseline cannot be used: {error}") from None


def compare_with_baseline(candidate: Any, baseline: Any) -> Iterator[Finding]:
    """Both are meta graphs."""
    if tags_of(candidate) != tags_of(baseline):
        was, now = (",".join(sorted(tags_of(graph))) for graph in (baseline, candidate))
        yield Finding.of(Code.BREAKS_CLIENTS, "tags", f"they were {was}, and are {now}")
    signatures = signature_defs(candidate)
    for name, old in signature_defs(baseline).items():
        place = f'signature "{name}"'
        if name not in signatures:
            yield Finding.of(Code.BREAKS_CLIENTS, place, "the baseline has it, and this model does not")
        elif name != EVAL_SIGNATURE or not eval_generation(baseline):
            new = signatures[name]
            for part, message in (
                *_changes(new, old),
                *_feature_changes(_parsed(candidate, new), _parsed(baseline, old)),
            ):
                yield Finding.of(Code.BREAKS_CLIENTS, f"{place}, {part}", message)


def _changes(new: Any, old: Any) -> Iterator[tuple[str, str]]:
    if new.method_name != old.method_name:
        yield "method", f'it was "{old.method_name}", and is "{new.method_name}"'
    for key in sorted(new.inputs.keys() - old.inputs.keys() - new.defaults.keys()):
        yield f'input "{key}"', "it is new, so clients do not send it"
    for key in sorted((old.defaults.keys() - new.defaults.keys()) & new.inputs.keys()):
        yield f'input "{key}"', "it has lost its default, so clients may not send it"
    for role, news, olds in (("input", new.inputs, old.inputs), ("output", new.outputs, old.outputs)):
        for key in sorted(olds):
            if key not in news:
                why = "a server refuses a request that has it" if role == "input" else "clients may read it"
                yield f'{role} "{key}"', f"it is gone, and {why}"
                continue
            now, was = type_spec(news[key]), type_spec(olds[key])
            # An input may come to take more than it did, and an output may come to promise more.
            narrow, wide = (was, now) if role == "input" else (now, was)
            if not narrow.is_subtype_of(wide):
                yield f'{role} "{key}"', f"it was {_spell(was)}, and is {_spell(now)}"


def _feature_changes(new: dict[str, ParsedFeature], old: dict[str, ParsedFeature]) -> Iterator[tuple[str, str]]:
    """A signature that parses tf.Examples has an interface that its SignatureDef does not show."""
    for name, now in sorted(new.items()) if old else ():
        was, part = old.get(name), f'feature "{name}"'
        if now.required and not (was and was.required):
            yield part, "it is now required of each example, and clients need not send it"
        elif was and now.dtype != was.dtype:
            yield part, f"it was {was.dtype.name}, and is {now.dtype.name}"
        elif was and now.shape is not None and _count(now) != _count(was):
            yield part, f"it took {_count(was)} values, and takes {_count(now)}"


def _parsed(meta_graph: Any, signature: Any) -> dict[str, ParsedFeature]:
    wanted, fed = tensors_of(signature.outputs), tensors_of(signature.inputs)
    return dict(find_parsing(meta_graph.graph_def, wanted, fed).features)


def _count(feature: ParsedFeature) -> str:
    return "any number of" if feature.shape is None else str(tf.TensorShape(feature.shape).num_elements())


def _spell(spec: Any) -> str:
    kind = {tf.SparseTensorSpec: "sparse ", tf.RaggedTensorSpec: "ragged "}.get(type(spec), "")
    return f"{kind}{spec.dtype.name} {spec.shape}" if hasattr(spec, "dtype") else str(spec)
