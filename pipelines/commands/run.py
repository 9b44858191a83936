"""Run a pipeline: export, validate, evaluate against the model now serving, and push."""

import argparse

TAKES_BEAM_FLAGS = True


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pipeline", metavar="PIPELINE.yaml")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--check", action="store_true", help="check the wiring, configs and paths, and run nothing")
    mode.add_argument("--lineage", action="store_true", help="say what blessed the model now serving, and run nothing")
    mode.add_argument(
        "--rerun", action="append", default=[], metavar="STEP", help="run this step even if unchanged; may be repeated"
    )


def run(args: argparse.Namespace, beam_args: list[str]) -> int:
    from ...components.pusher import Pusher
    from ...components.running import prepare
    from ...core.errors import InputError
    from ..dag import load_pipeline, read_lineage
    from ..terminal.pipeline_run import show_lineage, show_run, show_step, spinner
    from ..terminal.text import say

    if "://" in args.pipeline:  # the file itself is on a store
        prepare([flag for flag in beam_args if flag.startswith(("--s3_", "--aws_")) and "=" in flag])
    pipeline = load_pipeline(args.pipeline)
    if args.check:
        say("OK", "green", " -> ".join(pipeline.check(beam_args)))
        return 0
    if args.lineage:
        prepare([*pipeline.beam_args, *beam_args])
        pushes = [step for step in pipeline.steps.values() if isinstance(step, Pusher)]
        if not pushes:
            raise InputError(f"{args.pipeline} has no push step, so no model of its is serving")
        for push in pushes:
            show_lineage(read_lineage(push.destination))
        return 0
    result = pipeline.run(beam_args, rerun=args.rerun, on_step=show_step, while_running=spinner)
    show_run(result)
    return 3 if result.refused else 0
