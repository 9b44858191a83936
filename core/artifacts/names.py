"""The files in which a validation or an evaluation states its verdict."""

VERDICT = "verdict.json"
BLESSED, NOT_BLESSED = "BLESSED", "NOT_BLESSED"
INFRA_BLESSED, INFRA_NOT_BLESSED = "INFRA_BLESSED", "INFRA_NOT_BLESSED"
MARKERS = (BLESSED, NOT_BLESSED, INFRA_BLESSED, INFRA_NOT_BLESSED)
REPORT = "report.html"
SUMMARY = "summary.md"
# These are the first to go and the last to arrive, as some readers look at nothing else.
VERDICT_FILES = (*MARKERS, VERDICT, "validations.tfrecord", SUMMARY, REPORT)
