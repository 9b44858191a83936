"""Whether the eval graph predicts what the serving graph does. If not, its metrics describe another model."""

from collections.abc import Iterable

import numpy as np

from ..data.batch import Batch
from ..graph.checks.findings import Code
from .answers import Answer, first_difference
from .endpoint import CLASSIFY, Endpoint, SignatureEndpoint
from .examiner import Examiner


def choose_partner(eval_graph: Endpoint, endpoints: Iterable[Endpoint]) -> SignatureEndpoint | None:
    """The signature that has most of the eval graph's predictions; of equals, the first."""
    signatures = [e for e in endpoints if isinstance(e, SignatureEndpoint) and _pairs(eval_graph, e)]
    return max(signatures, key=lambda signature: len(_pairs(eval_graph, signature)), default=None)


def check_agreement(
    examiner: Examiner,
    eval_graph: Endpoint,
    evaluated: tuple[Batch, Answer],
    signature: SignatureEndpoint,
    served: tuple[Batch, Answer],
) -> None:
    """Each answer comes with its rows. The signature's may be fewer."""
    rows = np.flatnonzero(np.isin(evaluated[0].positions, served[0].positions))
    for prediction, output in _pairs(eval_graph, signature):
        got, expected = evaluated[1].by_row.get(prediction), served[1].by_row.get(output)
        if got is None or expected is None or not examiner.is_steady(signature, output):
            continue
        if found := first_difference(got.take(rows), expected, examiner.tolerance(signature)):
            where, theirs = served[0].place(found.row), signature.output_place(output)
            message = f"for {where} it is {found.got}, and {theirs} is {found.expected}"
            eval_graph.notes.add(Code.EVAL_GRAPH_DIFFERS, eval_graph.output_place(prediction), message)


def _pairs(eval_graph: Endpoint, signature: SignatureEndpoint) -> list[tuple[str, str]]:
    predictions, outputs = list(eval_graph.output_specs), list(signature.output_specs)
    if signature.definition.method_name == CLASSIFY:  # its "classes" are all of them, not the predicted one
        return [("probabilities", "scores")] if "probabilities" in predictions and "scores" in outputs else []
    if predictions == ["predictions"] and len(outputs) == 1:  # a bare tensor has no name to go by
        return [("predictions", outputs[0])]
    return [(key, key) for key in predictions if key in outputs]
