import runpy
from pathlib import Path

from graphgate.core.metrics.arguments import allowed
from graphgate.core.metrics.registry import DEFINITIONS


def test_the_manual_is_in_step():
    script = runpy.run_path(str(Path(__file__).resolve().parents[3] / "scripts" / "generate_metrics_page.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"](), "run scripts/generate_metrics_page.py"


def test_every_metric_is_described_and_its_arguments_are_checked():
    for class_name, definition in DEFINITIONS.items():
        assert definition.summary, class_name
        assert not any(allowed(name).accepts({}) for name in definition.parameters)
