"""A whole pipeline over a tiny model whose score is its input `p`, or, for the harmful one, `1 - p` in the south."""

import yaml
from faults import write_tree

ROWS = """p,label,region
0.9,1,north
0.8,1,north
0.7,0,south
0.6,1,south
0.4,0,north
0.3,0,south
0.2,0,south
0.1,0,north
"""
CONFIG = """
model_specs { label_key: "label" }
slicing_specs {}
slicing_specs { feature_keys: "region" }
metrics_specs {
  metrics {
    class_name: "BinaryAccuracy"
    threshold { change_threshold { direction: HIGHER_IS_BETTER absolute { value: -0.01 } } }
    per_slice_thresholds { slicing_specs {} threshold { value_threshold { lower_bound { value: 0.6 } } } }
  }
}
"""


def save_model(path, harmful=False, scale=1.0):
    import tensorflow as tf

    module = tf.Module()
    module.scale = tf.Variable(scale)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.float32, "p"), tf.TensorSpec([None], tf.string, "region")])
    def serve(p, region):
        return {"score": module.scale * tf.where(tf.equal(region, "south") & harmful, 1 - p, p)}

    tf.saved_model.save(module, str(path), signatures={"serving_default": serve})
    return str(path)


def steps():
    judged = {"model": {"from": "export"}, "examples": "rows.csv", "baseline": {"latest_pushed": "push"}}
    return {
        "export": {"source": "model", "examples": "rows.csv", "label": "label"},
        "validate": dict(judged),
        "evaluate": judged | {"config": "gate.pbtxt"},
        "push": {
            "model": {"from": "export"},
            "blessings": [{"from": "validate"}, {"from": "evaluate"}],
            "destination": "serving",
        },
    }


def write_pipeline(folder, chosen=None):
    """Writes all but the model, and gives the pipeline file's path."""
    text = yaml.safe_dump({"root": "work", "steps": steps() if chosen is None else chosen}, sort_keys=False)
    write_tree(folder, {"rows.csv": ROWS.encode(), "gate.pbtxt": CONFIG.encode(), "pipeline.yaml": text.encode()})
    return f"{folder}/pipeline.yaml"
