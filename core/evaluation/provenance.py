"""What an evaluation records of the things that it ran on."""

from collections.abc import Mapping

from ..artifacts.hashing import hash_json
from ..data.dataset import Dataset
from ..models.locating import model_hash
from ..models.model import Model
from ..results.facts import ModelFacts, RunFacts
from .task import Task


def model_facts(task: Task, models: Mapping[str, Model]) -> dict[str, ModelFacts]:
    return {
        spec.name: ModelFacts(location, model_hash(location), spec.is_baseline, models[spec.name].repairs)
        if (location := task.locations.get(spec.name))
        else ModelFacts(is_baseline=spec.is_baseline)
        for spec in task.config.model_specs
    }


def input_hashes(task: Task, dataset: Dataset, facts: RunFacts) -> dict[str, str]:
    hashes = {
        "examples": dataset.fingerprint(),
        "config": hash_json(task.config.SerializeToString(deterministic=True).hex()),
    }
    for name, model in facts.models.items():
        role = "baseline" if model.is_baseline else "model"
        if model.hash:
            hashes[role if role not in hashes else f"model {name}"] = model.hash
    return hashes
