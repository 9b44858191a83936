"""The weight of positives and negatives at each score: exact while small, and of bounded size after that.

Past its budget a tally joins neighbouring scores into bins that hold about equal shares of the positives and of the
negatives, whatever the scale of the scores. A heavy tie stays a bin of its own, and bins are finer among the highest
scores, where a few rows move precision a lot. A bin goes on under its median score, so bins merge like rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Array, expand_runs
from ..view import View
from .base import Statistic
from .cells import Grouping
from .chunk import Chunk
from .curve import Curve


@dataclass(frozen=True)
class Resolution:
    budget: int  # scores that all the groups of one tally share
    floor: int  # scores that any one group may keep


FINE = Resolution(budget=1 << 18, floor=2048)
# For jackknife replicates, which hold every bin once per fold but need only show how a value varies.
COARSE = Resolution(budget=1 << 14, floor=192)


@dataclass(frozen=True)
class Tally:
    """Entries sorted by group and then by falling score."""

    groups: Array
    scores: Array
    positives: Array
    negatives: Array
    spread: Array  # bool: the entry stands for several scores
    folds: Array | None
    fold_count: int
    groups_per_slice: int
    resolution: Resolution

    @property
    def nbytes(self) -> int:
        arrays = (self.groups, self.scores, self.positives, self.negatives, self.spread, self.folds)
        return sum(array.nbytes for array in arrays if array is not None)

    def take(self, slices: Array) -> "Tally":
        width = self.groups_per_slice
        starts = np.searchsorted(self.groups, slices * width)
        lengths = np.searchsorted(self.groups, (slices + 1) * width) - starts
        kept = expand_runs(starts, lengths)
        return self._at(kept, self.groups[kept] + np.repeat((np.arange(len(slices)) - slices) * width, lengths))

    def merge(self, parts: Sequence[tuple["Tally", Array]], count: int) -> "Tally":
        width = self.groups_per_slice
        moved = [(targets[:, None] * width + np.arange(width)).ravel()[part.groups] for part, targets in parts]
        tallies = [part for part, _ in parts]
        joined = replace(
            self,
            groups=np.concatenate(moved),
            scores=np.concatenate([part.scores for part in tallies]),
            positives=np.concatenate([part.positives for part in tallies]),
            negatives=np.concatenate([part.negatives for part in tallies]),
            spread=np.concatenate([part.spread for part in tallies]),
            folds=None if self.folds is None else np.concatenate([p.folds for p in tallies if p.folds is not None]),
        )
        if len(parts) == 1 and (np.diff(parts[0][1]) > 0).all():
            return joined
        order, groups = sort_entries(joined.scores, None, joined.groups)
        return joined._at(order, groups).condensed()

    def _at(self, entries: Array, groups: Array) -> "Tally":
        return replace(
            self,
            groups=groups,
            scores=self.scores.take(entries),
            positives=self.positives.take(entries),
            negatives=self.negatives.take(entries),
            spread=self.spread.take(entries),
            folds=None if self.folds is None else self.folds.take(entries),
        )

    def _score_starts(self) -> Array:
        """Where each distinct score of each group starts."""
        new = np.ones(len(self.groups), bool)
        new[1:] = (self.scores[1:] != self.scores[:-1]) | (self.groups[1:] != self.groups[:-1])
        return np.flatnonzero(new)

    def condensed(self) -> "Tally":
        """With one entry for each group, score and fold, and within the budget."""
        if not len(self.groups):
            return self
        starts = medians = self._score_starts()
        if len(starts) > self.resolution.budget:
            starts, medians = self._bins(starts)
        lengths = np.diff(starts, append=len(self.groups))
        groups, scores = self.groups[starts], self.scores[medians]
        spread = self.scores[starts] != self.scores[starts + lengths - 1]
        if self.spread.any():
            spread |= np.logical_or.reduceat(self.spread, starts)
        if self.folds is None:
            positives, negatives = (np.add.reduceat(column, starts) for column in (self.positives, self.negatives))
            return replace(self, groups=groups, scores=scores, positives=positives, negatives=negatives, spread=spread)
        ids = np.repeat(np.arange(len(starts)) * self.fold_count, lengths) + self.folds
        grouping = Grouping(ids, len(starts) * self.fold_count)
        bins, folds = np.divmod(grouping.ids, self.fold_count)
        return replace(
            self,
            groups=groups[bins],
            scores=scores[bins],
            positives=grouping.sum(self.positives),
            negatives=grouping.sum(self.negatives),
            spread=spread[bins],
            folds=folds.astype(np.uint8),
        )

    def _bins(self, starts: Array) -> tuple[Array, Array]:
        """Of the entries that start a score: those that start a bin, and those that are a bin's median."""
        first_entries = np.flatnonzero(self.groups[1:] != self.groups[:-1]) + 1
        bounds = np.concatenate([[0], np.searchsorted(starts, first_entries), [len(starts)]])  # of groups, in scores
        counts = np.diff(bounds)
        claims = np.sqrt(counts)
        allowed = np.maximum(self.resolution.budget * claims / claims.sum(), self.resolution.floor)
        crowded = counts > allowed
        if not crowded.any():
            return starts, starts

        # A third of a group's cuts follow its positives, a third its negatives, and a third crowd at the top.
        positives, negatives = _running(self.positives, starts), _running(self.negatives, starts)
        mass = positives + negatives
        cuts = (allowed[crowded] / 3).astype(np.int64)
        owners = np.repeat(np.flatnonzero(crowded), cuts)
        shares = (expand_runs(0 * cuts, cuts) + 0.5) / np.repeat(cuts, cuts)
        new = np.append(np.repeat(~crowded, counts), True)
        new[bounds] = True
        for running, quantiles in ((positives, shares), (negatives, shares), (mass, np.square(shares * shares))):
            ends = running[bounds]
            # Cut at the nearer side of a score. Always cutting above it would put positives at the top of their bins.
            places = ends[owners] + np.diff(ends)[owners] * quantiles
            below = np.searchsorted(running, places).clip(1, len(starts))
            new[below - (2 * places < running[below - 1] + running[below])] = True

        edges = np.flatnonzero(new)
        at_edges = mass[edges]
        medians = np.searchsorted(mass, (at_edges[:-1] + at_edges[1:]) / 2) - 1
        return starts[edges[:-1]], starts[medians.clip(edges[:-1], edges[1:] - 1)]

    def curve(self, count: int, without_fold: int | None) -> Curve:
        tally = self
        if self.folds is not None:
            kept = self.folds != without_fold
            tally = replace(self, positives=self.positives * kept, negatives=self.negatives * kept, folds=None)
            tally = replace(tally, resolution=Resolution(len(self.groups), 0)).condensed()
        # A threshold takes in the scores strictly above it. Masked scores of -inf are the curve's last step.
        thresholds = np.nextafter(tally.scores.astype(np.float64), -np.inf).clip(min=np.finfo(np.float64).min)
        groups = count * self.groups_per_slice
        return Curve(groups, tally.groups, thresholds, tally.positives, tally.negatives, spread=tally.spread)


def _running(values: Array, starts: Array) -> Array:
    """The sum of the values before each start, and then of all."""
    sums = np.zeros(len(values) + 1)
    np.cumsum(values, out=sums[1:])
    if len(starts) < len(values):
        sums[: len(starts)] = sums.take(starts)
        sums[len(starts)] = sums[-1]
    return sums[: len(starts) + 1]


def sort_entries(scores: Array, index: Array | None, groups: Array) -> tuple[Array, Array]:
    """Orders entries by group and then by falling score. Returns their positions in `scores`, and their groups.

    Entry i has the score `scores[index[i]]`. The scores are ranked once, however many groups each is in. A group and a
    rank then fit in one integer, and sorting integers is several times faster than finding their order.
    """
    order = _falling_order(scores)
    bits = max(len(scores) - 1, 1).bit_length()
    dtype = np.int32 if int(groups.max(initial=0)).bit_length() + bits < 32 else np.int64
    ranks = np.empty(len(scores), dtype)
    ranks[order] = np.arange(len(scores), dtype=dtype)
    keys: Array = groups.astype(dtype)
    keys <<= bits
    keys |= ranks if index is None else ranks.take(index)
    keys.sort()
    return order.take(keys & ((1 << bits) - 1)), keys >> bits


def _falling_order(scores: Array) -> Array:
    if scores.dtype != np.float32:
        return np.argsort(-scores)
    # A score and its position fit in one integer too. Bits order as the scores do, once a negative's are flipped.
    bits = scores.view(np.int32)
    keys: Array = (~(bits ^ (bits >> 31 & 0x7FFFFFFF))).astype(np.int64)
    keys <<= 32
    keys |= np.arange(len(scores))
    keys.sort()
    keys &= 0xFFFFFFFF
    return keys


@dataclass(frozen=True)
class ScoreTally(Statistic):
    view: View
    resolution: Resolution = FINE

    @property
    def fan_out(self) -> int:
        return 2 * self.view.encoding.width

    @property
    def _resolution(self) -> Resolution:
        """An average over classes averages their errors too, so each class needs fewer bins."""
        classes = self.view.groups if self.view.averaged else 1
        return replace(self.resolution, floor=int(self.resolution.floor / min(classes**0.5, 8)))

    @property
    def for_replicates(self) -> "ScoreTally":
        return replace(self, resolution=COARSE)

    def summarize(self, chunk: Chunk, folds: int) -> Tally:
        view = self.view
        examples, entries = chunk.examples(view), chunk.score_entries(view)
        scores = examples.raw_scores.ravel()
        order, groups = chunk.once(
            ("sorted", view.selection, view.apart), lambda: sort_entries(scores, entries.index, entries.groups)
        )
        fold_of_entry = None
        if folds > 1:
            assert chunk.scored.folds is not None, "intervals need the rows' folds"
            fold_of_entry = np.repeat(examples.per_example(chunk.scored.folds.astype(np.uint8)), view.width).take(order)
        positives, negatives = (outcome.ravel().take(order) for outcome in chunk.outcomes(view))
        spread = np.zeros(len(order), bool)
        return Tally(
            groups,
            scores.take(order),
            positives,
            negatives,
            spread,
            fold_of_entry,
            folds,
            view.groups,
            self._resolution,
        ).condensed()

    def empty(self, folds: int) -> Tally:
        none = np.zeros(0)
        return Tally(none.astype(np.int64), none, none, none, none > 0, None, folds, self.view.groups, self._resolution)

    def finish(self, state: Tally, count: int, without_fold: int | None) -> Curve:
        return state.curve(count, without_fold)
