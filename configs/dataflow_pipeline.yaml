# The taxi pipeline with its work over data on Dataflow. Put in your own project, bucket and image; docs/dataflow.md
# says how to build the image, and what has not been tried on the real service.
root: gs://my-bucket/taxi/pipeline
beam_args:
  - --runner=DataflowRunner
  - --project=my-project
  - --region=us-central1
  - --temp_location=gs://my-bucket/tmp
  - --sdk_container_image=us-central1-docker.pkg.dev/my-project/images/graphgate:latest
  - --sdk_location=container
  - --max_num_workers=20
steps:
  export:
    source: gs://my-bucket/taxi/model.keras
    examples: &examples gs://my-bucket/taxi/eval-*.csv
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
    destination: gs://my-bucket/taxi/serving
