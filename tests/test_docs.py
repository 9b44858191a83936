"""The manual's examples: a page's `python` blocks run in order, and its `pbtxt` blocks are configs."""

import re
import sys
from pathlib import Path

import pytest

from graphgate.core.config.loading import load_config

CHECKOUT = Path(__file__).resolve().parent.parent
PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.DOTALL | re.MULTILINE)


def pages_with(language):
    return pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, language)], ids=lambda p: p.name)


@pages_with("python")
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    # From a file, as TensorFlow reads the source of the functions that it traces.
    script = tmp_path / f"{page.stem.replace('-', '_')}_examples.py"
    script.write_text("\n".join(blocks(page, "python")))
    __import__(script.stem)
    del sys.modules[script.stem]


@pages_with("pbtxt")
def test_config_examples_parse(page, tmp_path):
    for block in blocks(page, "pbtxt"):
        (tmp_path / "config.pbtxt").write_text(block)
        assert load_config(tmp_path / "config.pbtxt").ByteSize()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []
