"""The other steps from Python. Usage: stepping.py STEP INTERFACE PATH..."""

import sys

from graphgate import components

step, interface, output, *paths = sys.argv[1:]
if interface == "transform":
    import apache_beam as beam
    from sources import read

    with beam.Pipeline("FnApiRunner") as pipeline:
        if step == "export":
            read(pipeline, paths[1]) | components.ExportModel(components.Exporter(paths[0], label="label"), output)
        else:
            read(pipeline, paths[1]) | components.CheckExamples(paths[0])
elif step == "export":
    components.Exporter(*paths, label="label").run(output)
elif step == "validate":
    assert components.Validator(*paths).run(output).blessed
elif step == "push":
    assert components.Pusher(paths[0], paths[1:], output).run().blessed
elif step == "load":
    assert len(components.load_evaluation(output).metrics)
else:
    from graphgate.pipelines.dag import load_pipeline

    assert not load_pipeline(output).run().refused
