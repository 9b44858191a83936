"""SavedModels written by TensorFlow 1.1 to 2.21 give, once exported, the outputs that their own versions gave."""

import json

import numpy as np
import pytest
from corpus_cases import case_names, expected, read_tensor

from graphgate.components.exporter import Exporter
from graphgate.core.errors import InputError, ModelError
from graphgate.core.models import load_model
from graphgate.core.models.tensors import components


@pytest.mark.parametrize("name", case_names())
def test_an_export_answers_as_its_source_did(corpus, name, tmp_path):
    folder = corpus / name
    case = expected(folder)
    calls = [call for call in case["calls"] if call["via"] != "eval_graph"]
    if not case["valid"]:
        with pytest.raises(ModelError, match="does not define"):
            Exporter(folder / "model").run(tmp_path)
        return
    if not calls:
        with pytest.raises(InputError, match="is an eval graph"):
            Exporter(folder / "model", tags=case["calls"][0]["tags"]).run(tmp_path)
        return

    feeds = json.loads((folder / "inputs.json").read_text())
    first = calls[0]
    by_tensor = first["via"] == "tensor_names"
    if by_tensor:
        settings = {"inputs": feeds[first["inputs"]], "outputs": first["outputs"]}
        settings = {role: {tensor: tensor for tensor in tensors} for role, tensors in settings.items()}
    else:
        settings = {"signature": first["signature"]}
    signatures = load_model(Exporter(folder / "model", tags=first["tags"], **settings).run(tmp_path)).signatures
    for call in (call for call in calls if call["via"] == first["via"]):
        signature = signatures["serving_default" if by_tensor else call["signature"]]
        if not by_tensor:  # one whose name the export needed has moved
            signature = signatures.get(f"source_{call['signature']}", signature)
        outputs = signature(**{key: read_tensor(folder, tensor) for key, tensor in feeds[call["inputs"]].items()})
        for key, tensor in call["outputs"].items():
            for got, want in zip(components(outputs[key]), components(read_tensor(folder, tensor)), strict=True):
                if want.dtype.kind == "f":
                    np.testing.assert_allclose(got, want, **case["tolerance"], err_msg=key)
                else:
                    np.testing.assert_array_equal(got, want, err_msg=key)
