import re

import pytest
from damaged_models import DAMAGE, tf1_scorer, tf2_scorer
from export_sources import ROWS
from validating import errors, skip_second_copy, validate


@pytest.mark.parametrize("name", DAMAGE)
def test_damage_is_refused_with_its_own_finding(name, tmp_path, monkeypatch):
    damage = DAMAGE[name]
    if name not in ("remembers_its_first_call", "reads_the_original_of_its_asset"):
        skip_second_copy(monkeypatch)
    settings = damage.build(tmp_path / "model") or {}

    found = errors(validate(tmp_path / "model", tmp_path / "validation", **settings))

    assert [finding["code"] for finding in found] == [damage.code], found
    assert re.fullmatch(damage.place, found[0]["place"]), found
    assert damage.message in found[0]["message"]
    assert damage.remedy in found[0]["remedy"]
    assert not (tmp_path / "written").exists()


@pytest.mark.parametrize("build", [tf1_scorer, tf2_scorer])
def test_the_models_pass_before_they_are_damaged(build, tmp_path, monkeypatch):
    skip_second_copy(monkeypatch)
    assert validate(build(tmp_path / "model"), tmp_path / "validation", ROWS)["findings"] == []
