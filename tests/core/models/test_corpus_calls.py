import json
import re

import numpy as np
import pytest
from corpus_cases import case_names, expected, read_tensor

from graphgate.core.errors import ModelError
from graphgate.core.graph.failure import RunError
from graphgate.core.models import load_model
from graphgate.core.models.tensors import components


def call_eval_graph(function, examples):
    try:
        return function(examples)
    except RunError:  # the graph takes one record at a time, as it did when the answers were made
        results = [function([record]) for record in examples]
        joined = {key: np.concatenate([result[key] for result in results]) for key in results[0]}
        return joined | {"input_refs": joined["input_refs"] + np.arange(len(examples))}


@pytest.mark.parametrize("name", case_names())
def test_every_call_gives_the_recorded_outputs(corpus, name):
    folder = corpus / name
    case = expected(folder)
    assert case["calls"]
    if not case["valid"]:
        function = re.search(r"Function (\w+) is not defined", case["calls"][0]["error"]).group(1)
        with pytest.raises(ModelError, match=f"calls the function {function}, which its library does not define"):
            load_model(folder / "model", case["calls"][0]["tags"])
        return

    feeds = json.loads((folder / "inputs.json").read_text())
    models = {tags: load_model(folder / "model", tags) for tags in {tuple(call["tags"]) for call in case["calls"]}}
    for call in case["calls"]:
        model = models[tuple(call["tags"])]
        assert "__saved_model_init_op" not in model.signatures
        inputs = {key: read_tensor(folder, tensor) for key, tensor in feeds[call["inputs"]].items()}
        if call["via"] == "eval_graph":
            outputs = call_eval_graph(model.signatures["eval"], **inputs)
        elif call["via"] == "tensor_names":
            outputs = model.function(list(inputs), list(call["outputs"]))(**inputs)
        else:
            outputs = model.signatures[call["signature"]](**inputs)
            assert outputs.keys() == call["outputs"].keys()
        for key, tensor in call["outputs"].items():
            for got, want in zip(components(outputs[key]), components(read_tensor(folder, tensor)), strict=True):
                assert got.shape == want.shape, key
                if want.dtype.kind == "f":
                    np.testing.assert_allclose(got, want, **case["tolerance"], err_msg=key)
                else:
                    np.testing.assert_array_equal(got, want, err_msg=key)
