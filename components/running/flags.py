"""Beam's flags, read strictly: Beam itself ignores a misspelt one, and then runs a different job."""

import argparse
from collections.abc import Sequence
from typing import Any, NoReturn

from apache_beam.options.pipeline_options import PipelineOptions, StandardOptions, _BeamArgumentParser
from apache_beam.runners.runner import create_runner

from ...core.errors import InputError, suggest
from ...core.storage import StorageOptions

LOCAL_RUNNER = "FnApiRunner"

_ALIASES = {
    # Beam's own DirectRunner first tries to download a binary.
    "direct": LOCAL_RUNNER,
    "switchingdirect": LOCAL_RUNNER,
    "dask": "apache_beam.runners.dask.dask_runner.DaskRunner",
}
_STORAGE_OPTIONS = ("s3_", "aws_", "gcs_", "gcp_oauth_scopes", "impersonate_service_account", "no_auth", "project")


class _StrictParser(_BeamArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"a Beam flag is wrong: {message}")


def choose_runner(flags: Sequence[str]) -> Any:
    parser = _StrictParser(allow_abbrev=False, add_help=False)
    parser.add_argument("--runner", default=LOCAL_RUNNER)
    name = parser.parse_known_args(flags)[0].runner
    try:
        return create_runner(_ALIASES.get(name.lower().removesuffix("runner"), name))
    except (ValueError, AttributeError):
        known = [*StandardOptions.KNOWN_RUNNER_NAMES, "DaskRunner"]
        raise InputError(f'--runner: unknown runner "{name}"; {suggest(name, known)}') from None
    except ImportError as error:
        raise InputError(f"--runner={name} is not installed ({error}); install Beam's extra for it") from None


def is_local(runner: Any) -> bool:
    return type(runner).__name__ in (LOCAL_RUNNER, "BundleBasedDirectRunner")


def runs_in_process(runner: Any, options: Any) -> bool:
    return is_local(runner) and options.direct_running_mode != "multi_processing"


def read_flags(flags: Sequence[str]) -> argparse.Namespace:
    """Every option that Beam knows. Call `choose_runner` first: a runner's options exist once it is imported."""
    parser = _StrictParser(allow_abbrev=False, add_help=False, conflict_handler="resolve")
    for group in PipelineOptions.__subclasses__():
        group._add_argparse_args(parser)
    values = argparse.Namespace()
    _, unknown = parser.parse_known_args(flags, values)
    if unknown:
        name = unknown[0].partition("=")[0]  # the value may be a secret
        if not name.startswith("-"):
            raise InputError(f'unexpected argument "{unknown[0]}"; put quotes around a pattern or a path with spaces')
        hint = suggest(name, parser._option_string_actions)
        raise InputError(f"unknown flag {name}; {hint if hint.startswith('did') else 'see --help'}")
    if values.streaming:
        raise InputError("--streaming: a verdict needs all of the data, so only batch jobs are run; leave it out")
    if values.direct_num_workers < 0:
        raise InputError(f"--direct_num_workers is {values.direct_num_workers}; give 1 or more, or 0 for every core")
    return values


def storage_options(values: argparse.Namespace) -> StorageOptions:
    defaults = vars(read_flags(()))
    return StorageOptions(
        tuple(
            (name, tuple(value) if isinstance(value, list) else value)
            for name, value in sorted(vars(values).items())
            if name.startswith(_STORAGE_OPTIONS) and value != defaults.get(name) and not isinstance(value, dict)
        )
    )
