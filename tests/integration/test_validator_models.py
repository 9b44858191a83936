"""Models with nothing wrong must pass: those of the corpus, and ordinary ones of today."""

import pytest
from corpus_cases import case_names, expected
from sound_models import SOUND
from validating import codes, errors, skip_second_copy, validate

TRUE_OF_THE_CORPUS = {
    "dataset_function_removed": {"function-missing"},
    "dataset_lost_function": {"function-missing"},
    "counter": {"depends-on-earlier-calls"},  # it counts its calls
    "taxi_eval_2020": {"kernel-missing"},  # BoostedTreesBucketize, which only our own loader replaces
}
# The copy in Python takes seconds to start, so it is left to these, whose tensors are the least like the corpus's.
ALSO_IN_PYTHON = {"keras3_text", "keras3_mixed_precision", "sparse_input", "ragged_output", "file_in_the_assets"}


@pytest.mark.parametrize("case", case_names())
def test_the_corpus(case, corpus, tmp_path, monkeypatch):
    facts, model, output = expected(corpus / case), corpus / case / "model", tmp_path / "out"
    wanted = TRUE_OF_THE_CORPUS.get(case, set())
    assert facts["valid"] or wanted
    assert codes(errors(validate(model, output))) == wanted
    if facts["data"] and not wanted:
        skip_second_copy(monkeypatch)
        verdict = validate(model, output, str(corpus / case / facts["data"]["path"]))
        assert (errors(verdict), verdict["measurements"]["examples"]) == ([], facts["data"]["records"])


@pytest.mark.parametrize("name", SOUND)
def test_an_ordinary_model_passes(name, tmp_path, monkeypatch):
    rows = SOUND[name](tmp_path / "model")
    if name not in ALSO_IN_PYTHON:
        skip_second_copy(monkeypatch)
    assert codes(validate(tmp_path / "model", tmp_path / "out")["findings"]) <= {"output-rows"}
    assert (tmp_path / "out" / "INFRA_BLESSED").exists()
    if rows:
        skip_second_copy(monkeypatch)
        verdict = validate(tmp_path / "model", tmp_path / "out", rows)
        assert (errors(verdict), verdict["measurements"]["examples"]) == ([], len(rows))
