"""How one output's labels and predictions are laid out: decided once from a sample, then held to in every batch."""

from dataclasses import dataclass
from math import prod
from typing import Literal, NoReturn

import numpy as np

from ..arrays import Array, expand_runs, splits_of
from ..config.config_pb2 import ModelSpec
from ..data.column import Column
from ..errors import BadRowsError, InputError, suggest
from .examples import Examples
from .labels import label_numbers
from .scored import Head, HeadName

LabelForm = Literal[
    "none",
    "values",  # one for each score
    "class",  # one class an example
    "classes",  # a list of the classes that apply
]


@dataclass(frozen=True)
class Encoding:
    head: HeadName = ("", "")
    width: int = 1  # scores an example
    sequence: bool = False  # a row holds any number of examples
    labels: LabelForm = "values"
    text: bool = False  # the predictions are text, which can only be compared with the labels
    class_names: tuple[str, ...] = ()
    padding: tuple[float, float] | None = None  # of labels, and of predictions
    ignored_class: int | None = None  # a label that may lie outside the classes
    label_name: str = "the label"  # for messages, as are the rest
    prediction_name: str = "the prediction"
    place: str = "model_specs[0]"

    @classmethod
    def of(cls, name: HeadName, sample: Head, spec: ModelSpec, place: str, *, with_labels: bool) -> "Encoding":
        model, output = name
        predicted, shape = sample.predictions.lengths, sample.prediction_shape
        class_names = tuple(spec.class_names)
        padding = None
        if spec.HasField("padding_options"):
            options = spec.padding_options
            padding = (
                float(options.label_int_padding or options.label_float_padding),
                float(options.prediction_int_padding or options.prediction_float_padding),
            )

        text = sample.predictions.kind == "bytes" and len(class_names) != 2
        sizes = np.unique(predicted[predicted > 0])
        if len(shape) > 1 and prod(shape[:-1]) > 1 and not text:
            width, sequence = shape[-1], True
        elif width := _scores_per_label(sample):
            sequence = True
        elif len(sizes) > 1 or padding or sample.predictions.kind == "bytes":
            width, sequence = 1, bool(padding) or bool((sizes > 1).any())
        else:
            width, sequence = int(sizes[0]) if len(sizes) else 1, False
        if class_names and not text and (len(class_names) < 2 or width not in (1, len(class_names))):
            raise InputError(
                f"{len(class_names)} class names for a prediction of {width} column(s); name the class of each column "
                f"or, for one column, the negative class and then the positive ({place}.class_names)"
            )
        if len(set(class_names)) < len(class_names):
            raise InputError(f"a class is named twice ({place}.class_names)")

        label_key = spec.label_keys.get(output) or spec.label_key
        prediction_key = spec.prediction_keys.get(output) or output or spec.prediction_key
        prediction_name = f'prediction "{prediction_key}"' if prediction_key else "the prediction"
        return cls(
            head=name,
            width=width,
            sequence=sequence,
            labels=_label_form(sample, width, sequence, bool(class_names)) if with_labels else "none",
            text=text,
            class_names=class_names,
            padding=padding,
            label_name=f'label "{label_key}"' if label_key else "the label",
            prediction_name=prediction_name + (f' of model "{model}"' if model else ""),
            place=place,
        )

    def read(self, head: Head) -> Examples:
        """The head's examples. Raises BadRowsError for rows that are laid out otherwise."""
        labels = None if self.labels == "none" else head.labels
        predicted = head.predictions.lengths
        wrong = predicted % self.width != 0 if self.sequence else predicted != self.width
        if wrong.any():
            count = predicted[wrong][0]
            problem = f"has {count} value(s), where the first rows have {self.width}" if count else "is missing"
            _refuse(wrong, f"{self.prediction_name} {problem}")
        if self.text:
            return self._read_text(labels, head.predictions)

        scores = head.predictions.values
        if head.predictions.kind == "bytes":
            scores = self._numbers(head.predictions, self.prediction_name)
        elif scores.dtype not in (np.float32, np.float64):
            scores = scores.astype(np.float64)
        scores, steps = scores.reshape(-1, self.width), predicted // self.width
        if labels is None:
            return Examples(scores, None, splits_of(steps) if self.sequence else None)

        numbers, given = self._numbers(labels, self.label_name), labels.lengths
        if self.labels == "classes":
            multi_hot = np.zeros(scores.shape, bool)
            multi_hot[labels.owners, self._class_ids(numbers, labels)] = True
            return Examples(scores, multi_hot)
        if self.labels == "class":
            numbers = self._class_ids(numbers, labels)
        if self.padding and self.width == 1:
            return _pad(numbers, given, scores.ravel(), steps, self.padding)
        if self.padding and self.labels == "class":
            # The steps past a row's last label are padding.
            kept = np.minimum(steps, given)
            scores, steps = scores[expand_runs(splits_of(steps)[:-1], kept)], kept
        self._require_lengths(given, steps if self.labels == "class" else predicted, predicted)
        numbers = numbers if self.labels == "class" else numbers.reshape(scores.shape)
        return Examples(scores, numbers, splits_of(steps) if self.sequence else None)

    def read_usable(self, head: Head) -> Examples:
        """Passes over faulty rows, which the job reports with their place or sets aside, unless all rows are."""
        while True:
            try:
                return self.read(head)
            except BadRowsError as fault:
                kept = np.delete(np.arange(len(head.predictions)), fault.rows)
                if not len(kept):
                    raise
                head = head.take(kept)

    def _read_text(self, labels: Column | None, predictions: Column) -> Examples:
        splits = splits_of(predictions.lengths) if self.sequence else None
        if labels is None:
            return Examples(np.zeros((len(predictions.values), 1)), None, splits)
        self._require_lengths(labels.lengths, predictions.lengths, predictions.lengths)
        if labels.kind != "bytes":
            values, distinct = labels.coded()
            labels = Column(values, labels.row_splits, np.array([b"%.17g" % value for value in distinct], object))
        codes, vocabulary = Column.concatenate([predictions, labels]).coded()
        scores, truths = codes.astype(np.float64).reshape(2, -1, 1)
        return Examples(scores, truths, splits, vocabulary)

    def _require_lengths(self, given: Array, expected: Array, predicted: Array) -> None:
        wrong = given != expected
        if not wrong.any():
            return
        row = wrong.argmax()
        if not given[row]:
            _refuse(wrong, f"{self.label_name} is missing")
        _refuse(
            wrong,
            f"{self.label_name} has shape [{given[row]}] and {self.prediction_name} has shape [{predicted[row]}]; for "
            f"sequences of unequal length set {self.place}.padding_options, and for a list of classes set class_names",
        )

    def _numbers(self, column: Column, name: str) -> Array:
        numbers = label_numbers(column, self.class_names, binary=self.width <= 2)
        wrong = ~np.isfinite(numbers)
        if wrong.any():
            value = column.decoded()[wrong.argmax()]
            shown = value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
            if not shown.strip():
                problem = "is missing"
            elif self.class_names:
                problem = f'is "{shown}", which is not in {self.place}.class_names; {suggest(shown, self.class_names)}'
            elif isinstance(value, bytes):
                problem = (
                    f'is "{shown}", which is not a number; list the classes in {self.place}.class_names, in the order '
                    "of the prediction's columns (for one column: the negative class, then the positive)"
                )
            else:
                problem = f"is {shown}"
            _refuse(_rows_with(wrong, column), f"{name} {problem}")
        return numbers

    def _class_ids(self, numbers: Array, column: Column) -> Array:
        ids = numbers.astype(np.int64)
        wrong = (ids != numbers) | (ids < 0) | (ids >= self.width)
        if self.ignored_class is not None:
            wrong &= numbers != self.ignored_class
        if wrong.any():
            _refuse(
                _rows_with(wrong, column),
                f"{self.label_name} is {numbers[wrong][0]:g}, but {self.prediction_name} has {self.width} columns, so "
                f"a class is a whole number from 0 to {self.width - 1}; list others in {self.place}.class_names",
            )
        return ids


def _scores_per_label(sample: Head) -> int:
    """For rows of unequal length that have the same number of scores, two or more, for each label. Otherwise 0."""
    if sample.labels is None or sample.predictions.kind != "float" or len(np.unique(sample.labels.lengths)) < 2:
        return 0
    predicted, given = sample.predictions.lengths, sample.labels.lengths
    width = int(predicted.sum() // given.sum())
    return width if width > 1 and (predicted == width * given).all() else 0


def _label_form(sample: Head, width: int, sequence: bool, named: bool) -> LabelForm:
    if sample.labels is None:
        return "none"
    if width == 1:
        return "values"
    given, is_text = sample.labels.lengths, sample.labels.kind == "bytes"
    if not is_text and (given == sample.predictions.lengths).mean() > 0.5:
        return "values"
    return "classes" if (is_text or named) and not sequence and (given > 1).any() else "class"


def _pad(labels: Array, given: Array, scores: Array, predicted: Array, padding: tuple[float, float]) -> Examples:
    """Pads the shorter side of each row. A step where the other side holds padding too is left out."""
    lengths = np.maximum(given, predicted)
    splits = splits_of(lengths)
    padded_labels, padded_scores = np.full(splits[-1], padding[0]), np.full(splits[-1], padding[1])
    padded_labels[expand_runs(splits[:-1], given)] = labels
    padded_scores[expand_runs(splits[:-1], predicted)] = scores
    kept = (padded_labels != padding[0]) | ~np.isin(padded_scores, padding)
    if padding[0] == 0:
        # Zero is a real label too: it is padding only past the end of one side.
        kept[expand_runs(splits[:-1], np.minimum(given, predicted))] = True
    return Examples(padded_scores[kept, None], padded_labels[kept, None], splits_of(kept)[splits])


def _rows_with(wrong_values: Array, column: Column) -> Array:
    return wrong_values if column.row_splits is None else np.diff(splits_of(wrong_values)[column.row_splits]) > 0


def _refuse(wrong_rows: Array, problem: str) -> NoReturn:
    raise BadRowsError(np.flatnonzero(wrong_rows), problem)
