"""A model together with the functions that derive features for it: preprocessing signatures and computations."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from ..data.batch import Batch
from ..data.column import Column
from ..errors import InputError
from .model import Model, ModelOutput, Needs
from .rows import as_column


class NoModel(Model):
    """For stored predictions."""

    def run(self, batch: Batch, features: Collection[str] = (), outputs: Collection[str] | None = None) -> ModelOutput:
        return ModelOutput({})


class WithDerivedFeatures(Model):
    """Each maker's outputs are features. They take the place of the data's own as labels, weights and slices.

    As an input of the model, a derived feature serves only if it is not `stored` in the data: a signature that does
    its own preprocessing must not be given values that have been through it already.
    """

    def __init__(self, model: Model, makers: Sequence[Model], stored: Collection[str] | None) -> None:
        self._model = model
        self._makers = makers
        made = [name for maker in makers for name in maker.output_names]
        for name in {name for name in made if made.count(name) > 1}:
            raise InputError(f'two preprocessing functions or computations give the feature "{name}"; use only one')
        self._model_inputs = {name for name in model.needs.columns if name in made and name not in (stored or made)}

        self.needs = Needs()
        for maker in makers:
            self.needs |= maker.needs
        self.needs |= replace(
            model.needs,
            columns=tuple(name for name in model.needs.columns if name not in self._model_inputs),
            text_columns=tuple(name for name in model.needs.text_columns if name not in self._model_inputs),
        )
        self.feature_names = tuple(dict.fromkeys((*model.feature_names, *made)))
        self.output_names, self.label_names = model.output_names, model.label_names
        self.graph_metrics = model.graph_metrics
        self.repairs, self.compiled_metrics = model.repairs, model.compiled_metrics

    def run(self, batch: Batch, features: Collection[str] = (), outputs: Collection[str] | None = None) -> ModelOutput:
        made: dict[str, Column] = {}
        for maker in self._makers:
            if wanted := [name for name in maker.output_names if name in features or name in self._model_inputs]:
                made |= {name: as_column(values) for name, values in maker.run(batch, (), wanted).outputs.items()}
        inputs = {name: made[name] for name in self._model_inputs}
        from_graph = [name for name in features if name not in made]
        output = self._model.run(replace(batch, columns={**batch.columns, **inputs}), from_graph, outputs)
        rows = output.record_of_row
        asked = {name: made[name] if rows is None else made[name].take(rows) for name in features if name in made}
        return replace(output, features={**output.features, **asked})
