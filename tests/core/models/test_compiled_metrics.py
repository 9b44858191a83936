import json

import pytest
from serving_models import doubler, opened, save_graph
from tensorflow.python.keras.protobuf.saved_metadata_pb2 import SavedMetadata

TRAINING = {
    "loss": "sparse_categorical_crossentropy",
    "metrics": [["accuracy", {"class_name": "Recall", "config": {"name": "recall", "dtype": "float32", "top_k": 2}}]],
}
METRICS = [("SparseCategoricalAccuracy", {"name": "accuracy"}), ("Recall", {"name": "recall", "top_k": 2})]


@pytest.mark.parametrize(
    ("layer", "losses"),
    [({}, [("SparseCategoricalCrossentropy", {"name": "loss"})]), ({"kernel_regularizer": {"class_name": "L2"}}, [])],
    ids=["plain", "a loss with a penalty is left out"],
)
def test_what_a_keras_model_was_compiled_with_is_read(tmp_path, layer, losses):
    save_graph(tmp_path, doubler)
    objects = [{"training_config": TRAINING}, {"config": layer}]
    nodes = [{"node_id": index, "metadata": json.dumps(each)} for index, each in enumerate(objects)]
    (tmp_path / "keras_metadata.pb").write_bytes(SavedMetadata(nodes=nodes).SerializeToString())
    found = [(metric.class_name, json.loads(metric.config)) for metric in opened(tmp_path).compiled_metrics]
    assert found == [*losses, *METRICS]
