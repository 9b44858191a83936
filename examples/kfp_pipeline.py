"""Export, validate, evaluate and push on Kubeflow Pipelines. Needs `pip install 'graphgate[kfp]'`.

    python examples/kfp_pipeline.py run SOURCE EXAMPLES LABEL CONFIG FOLDER    here, with KFP's local runner
    python examples/kfp_pipeline.py compile IMAGE PIPELINE.yaml                for a cluster

A run keeps KFP's artifacts in FOLDER/artifacts, and pushes to FOLDER/serving.
"""

import sys
from pathlib import Path

from kfp import compiler, dsl, local

from graphgate.pipelines.adapters.kfp import Tasks


def make_pipeline(image: str):
    graphgate = Tasks(image, beam_args=["--runner=FnApiRunner"])

    @dsl.pipeline(name="graphgate")
    def pipeline(source: str, examples: str, label: str, config: str, destination: str):
        # In a pipeline of your own, these are the outputs of the tasks that train and that prepare data.
        trained = dsl.importer(source, dsl.Model, reimport=True).output
        data = dsl.importer(examples, dsl.Dataset, reimport=True).output

        model = graphgate.export(source=trained, examples=data, label=label).outputs["model"]
        serving = graphgate.latest_pushed(model=model, destination=destination).outputs
        judged = {"model": model, "examples": data, "baseline": serving["baseline"]}
        validation = graphgate.validate(**judged).outputs["validation"]
        evaluation = graphgate.evaluate(**judged, config=config, validation=validation).outputs["evaluation"]
        graphgate.push(  # only if both blessed the model
            model=model,
            validation=validation,
            evaluation=evaluation,
            destination=destination,
            replaces=serving["replaces"],
        )

    return pipeline


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["run", source, examples, label, config, folder]:
            source, examples, config, folder = (
                str(Path(path).absolute()) for path in (source, examples, config, folder)
            )
            local.init(local.SubprocessRunner(use_venv=False), pipeline_root=f"{folder}/artifacts")
            pipeline = make_pipeline("python")  # this runner uses no image
            pipeline(source=source, examples=examples, label=label, config=config, destination=f"{folder}/serving")
        case ["compile", image, output]:
            compiler.Compiler().compile(make_pipeline(image), output)
        case _:
            sys.exit(__doc__)
