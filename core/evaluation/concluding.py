"""The last step: from the blocks' receipts to the verdict, the report and the committed artifact."""

import json
from collections.abc import Iterable
from dataclasses import asdict, replace

from .. import storage
from ..artifacts import Artifact, Draft
from ..config.binding import first_candidate
from ..errors import InputError
from ..gate.comparisons import compare_slices
from ..gate.verdict import Verdict
from ..metrics.slice_table import SliceTable
from ..results.layout import DISCOVERED, SET_ASIDE
from ..results.report.writing import write_report
from ..results.writing import write_summary
from .finishing import Receipt
from .ledger import Ledger
from .plan import Plan


def conclude(plan: Plan, draft: Draft, receipts: Iterable[Receipt]) -> Artifact:
    """Raises the fault that a worker met, if any did."""
    if artifact := draft.committed():  # this step is being replayed
        return artifact
    receipts = sorted(receipts, key=lambda receipt: receipt.files)
    ledger = _checked_ledger(plan, receipts)
    if ledger.non_finite:  # any number would rest on the remaining rows alone, so none is kept
        receipts = []
    table = SliceTable.concatenate([receipt.table for receipt in receipts if receipt.table])
    plan.check_slice_count(len(table))
    comparisons = compare_slices(plan.config, table)
    verdict = _refuse_non_finite(ledger) if ledger.non_finite else plan.gate.decide(table, comparisons)
    facts = replace(
        plan.facts,
        rows=ledger.rows,
        rows_set_aside=len(ledger.set_aside),
        rows_without_feature=dict(sorted((+ledger.without_feature).items())),
    )
    discovered = [found for receipt in receipts for found in receipt.discovered]
    curves = [receipt.curves for receipt in receipts if receipt.curves]

    files = [name for receipt in receipts for name in receipt.files]
    files += write_summary(draft.folder, plan.config, verdict, comparisons, facts)
    searched = discovered if plan.discovery and not ledger.non_finite else None
    classes = first_candidate(plan.config).class_names
    files += write_report(draft.folder, table, curves, verdict, comparisons, facts, searched, class_names=classes)
    texts = {}
    if plan.discovery:
        texts[DISCOVERED] = json.dumps(discovered, indent=2) + "\n"
    if ledger.set_aside:
        texts[SET_ASIDE] = "".join(json.dumps(asdict(row)) + "\n" for row in ledger.set_aside)
    for name, text in texts.items():
        storage.write_bytes(storage.join(draft.folder, name), text.encode())
    properties = {
        "blessed": verdict.blessed,
        "reason": verdict.reason,
        "has_thresholds": verdict.has_thresholds,
        "data": facts.data,
        "rows": facts.rows,
        "slices": len(table),
    }
    return draft.commit([*files, *texts], properties, plan.inputs)


def _checked_ledger(plan: Plan, receipts: list[Receipt]) -> Ledger:
    ledger = Ledger()
    for receipt in receipts:
        ledger.add(receipt.ledger)
    if ledger.fault:
        raise ledger.fault
    ledger.put_aside([], plan.config.options.max_bad_rows)  # each worker knew only its own
    if not ledger.rows:
        raise InputError(f"{plan.facts.data} has no row that can be evaluated")
    for name, message in plan.unseen_features.items():
        if ledger.without_feature[name] == ledger.rows:
            raise InputError(message)
    return ledger


def _refuse_non_finite(ledger: Ledger) -> Verdict:
    counts = [
        f"{count:,} of {ledger.rows:,} predictions" + (f' of "{model}"' if model else "")
        for model, count in sorted(ledger.non_finite.items())
    ]
    return Verdict.refusal(f"{' and '.join(counts)} are NaN or infinite, so no metric is reported.")
