# Will a Chicago taxi passenger tip more than 20%?
#
# The data is a sample of Taxi Trips, published by the City of Chicago (data.cityofchicago.org) under its data terms of
# use, as altered by the TFX authors. The City does not vouch for altered copies. It is not part of this project: fetch
# tfx/examples/chicago_taxi_pipeline/data/simple/data.csv from github.com/tensorflow/tfx, then, in the checkout:
#
#   python examples/train_taxi.py data.csv demo/taxi
#   graphgate run configs/taxi_pipeline.yaml
root: ../demo/taxi/pipeline
steps:
  export:
    source: ../demo/taxi/model.keras
    examples: &examples ../demo/taxi/eval.csv
    label: big_tipper
  validate:
    model: {from: export}
    examples: *examples
    baseline: {latest_pushed: push}
  evaluate:
    model: {from: export}
    examples: *examples
    baseline: {latest_pushed: push}
    config: taxi_eval.pbtxt
  push:
    model: {from: export}
    blessings: [{from: validate}, {from: evaluate}]
    destination: ../demo/taxi/serving
