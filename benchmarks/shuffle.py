"""What is shuffled, and the most that one merge holds, as rows, slices and workers grow: python benchmarks/shuffle.py

The workers run in turn in this process, with the Evaluator's own plan, accumulator, merger and last steps. Each has one
bundle of seeded synthetic rows. Only bytes are measured, so the figures do not depend on the machine or its load.
"""

import argparse
import functools
import pickle
import tempfile
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import dataclass, field
from unittest import mock

import numpy as np
import pyarrow as pa

from graphgate.components import Evaluator
from graphgate.core.evaluation.accumulating import Accumulator
from graphgate.core.evaluation.finishing import finish_block
from graphgate.core.evaluation.partials import Merger, SliceStatistics
from graphgate.core.evaluation.planning import make_plan, open_examples
from graphgate.core.evaluation.queries import QueryRows, summarize_queries

SUMS = ["ExampleCount", "BinaryAccuracy", "Precision", "Recall", "BinaryCrossentropy", "Calibration"]
_NDCG = {"class_name": "NDCG", "config": '"gain_key": "label", "top_k_list": [5]'}
_WITH_AUC = {"metrics": [{"class_name": name} for name in [*SUMS, "AUC"]]}
CONFIGS = {
    "sums": {"metrics_specs": [{"metrics": [{"class_name": name} for name in SUMS]}]},
    "AUC": {"metrics_specs": [_WITH_AUC]},
    "AUC, intervals": {"metrics_specs": [_WITH_AUC], "options": {"compute_confidence_intervals": True}},
    "NDCG": {"metrics_specs": [{"query_key": "query", "metrics": [_NDCG]}]},
}
ROWS_PER_QUERY = 10


@dataclass(frozen=True)
class Job:
    metrics: str = "AUC"
    rows: int = 1_000_000
    slices: int = 1000
    workers: int = 16


TABLES = {
    "rows": [Job(metrics, rows) for metrics in ("sums", "AUC") for rows in (100_000, 1_000_000, 10_000_000)],
    "slices": [Job(slices=slices) for slices in (10, 1000, 100_000)],
    "workers": [Job(workers=workers) for workers in (1, 16, 128)],
    "metrics": [Job(metrics) for metrics in CONFIGS],
}
# Of each of these, one worker is run.
LARGE_JOBS = [
    Job(metrics, 1_000_000_000, slices, 1000)
    for metrics, slices in [("sums", 1000), ("AUC", 1000), ("AUC", 100_000), ("AUC, intervals", 1000), ("NDCG", 1000)]
]


@dataclass
class Shuffle:
    """A GroupByKey that holds what a runner would: pickles."""

    groups: dict = field(default_factory=lambda: defaultdict(list))

    def send(self, key, value):
        self.groups[key].append(pickle.dumps(value, pickle.HIGHEST_PROTOCOL))

    def received(self):
        return ((key, map(pickle.loads, values)) for key, values in self.groups.items())

    def bytes_by_key(self):
        return [sum(map(len, values)) for values in self.groups.values()]


@contextmanager
def merges():
    """Gives a list that gains, for each merge, the bytes of all that it is given at once."""
    sizes, merge = [], SliceStatistics.merge

    def measured(parts):
        sizes.append(sum(part.nbytes for part in parts))
        return merge(parts)

    with mock.patch.object(SliceStatistics, "merge", measured):
        yield sizes


def share_of(job, worker):
    """Slices are of about equal size and scattered over all workers, and no two scores tie: the costly case."""
    rng, rows = np.random.default_rng(worker), job.rows // job.workers
    queries = rng.integers(0, job.rows // ROWS_PER_QUERY, rows)
    scores = rng.random(rows, np.float32)
    labels = (rng.random(rows) < scores).astype(np.int8)
    return pa.table({"score": scores, "label": labels, "query": queries, "group": queries % job.slices})


def prepare(job):
    """The plan, and a function that scores one worker's share into a shuffle."""
    task = Evaluator(None, CONFIGS[job.metrics], label="label", prediction="score", slices=["group"]).task()
    plan = make_plan(task, open_examples(task, share_of(job, 0)), job.workers)

    def score(worker, shuffle):
        (split,) = open_examples(task, share_of(job, worker)).splits(1)
        accumulator = Accumulator(plan)
        for number, part in [*accumulator.add(split.read(plan.decoder.request)), *accumulator.finish()]:
            shuffle.send((number, None if isinstance(part, QueryRows) else worker % plan.shuffle.salts), part)

    return plan, score


@functools.cache
def measure(job):
    plan, score = prepare(job)
    first, second, last = Shuffle(), Shuffle(), Shuffle()
    with merges() as while_scoring:
        for worker in range(job.workers):
            score(worker, first)
    rows = 0
    with merges() as after_scoring, tempfile.TemporaryDirectory() as folder:
        for (number, salt), parts in first.received():
            merged = summarize_queries(plan, parts) if salt is None else [(number, Merger(parts).result())]
            for block, partial in merged:
                second.send(block, partial)
        for block, partials in second.received():
            for receipt in finish_block(plan, folder, block, partials):
                last.send(0, receipt)
                rows += receipt.ledger.rows
    assert rows == job.rows // job.workers * job.workers
    return {
        "Blocks": plan.shuffle.blocks,
        "First shuffle": megabytes(sum(first.bytes_by_key())),
        "Second shuffle": megabytes(sum(second.bytes_by_key())),
        "Largest key": megabytes(max(first.bytes_by_key() + second.bytes_by_key())),
        "Largest merge, scoring": megabytes(max(while_scoring)),
        "Largest merge, later": megabytes(max(after_scoring)),
        "Last step": megabytes(sum(last.bytes_by_key())),
    }


def measure_one_worker(job):
    plan, score = prepare(job)
    sent = Shuffle()
    with merges() as sizes:
        score(0, sent)
    return {
        "Blocks": plan.shuffle.blocks,
        "Salts": plan.shuffle.salts,
        "Elements sent": sum(map(len, sent.groups.values())),
        "Sent": megabytes(sum(sent.bytes_by_key())),
        "Largest element": megabytes(max(len(value) for values in sent.groups.values() for value in values)),
        "Largest merge": megabytes(max(sizes)),
    }


def megabytes(size):
    return f"{size / 1e6:,.{2 if size < 10e6 else 0}f}"


def print_table(title, jobs, results):
    print(f"\n{title} (sizes in MB)\n")
    for number, job in enumerate(jobs):
        row = {name.capitalize(): value for name, value in vars(job).items()} | results(job)
        if not number:
            print("|", " | ".join(row), "|\n" + "|---" * len(row) + "|")
        print("|", " | ".join(f"{x:,}" if isinstance(x, int) else x for x in row.values()), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", action="append", choices=[*TABLES, "large"], help="all, if none is named")
    for name in parser.parse_args().table or [*TABLES, "large"]:
        if name == "large":
            print_table("One worker of a large job", LARGE_JOBS, measure_one_worker)
        else:
            print_table(f"By {name}", TABLES[name], measure)


if __name__ == "__main__":
    main()
