"""From flags to a finished job."""

import contextlib
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ...core import storage
from ...core.errors import InputError
from ...core.models.locating import is_import_path
from ..nests import leaves

if TYPE_CHECKING:
    import apache_beam as beam

_READERS_ON_A_CLUSTER = 64  # when the flags do not say how large it is
_READERS_PER_MACHINE = 4


@dataclass(frozen=True)
class Execution:
    """Where a job will run. `prepare` makes it from the flags."""

    workers: int = 1  # how many parallel readers are worth having
    in_process: bool = True  # the workers share the launcher's memory
    beam_args: Sequence[str] = field(default=(), repr=False, compare=False)  # they may hold keys

    def run(self, job: "beam.PTransform") -> None:
        """Runs the job, and waits for it. Whether it succeeded is for `Draft.outcome` to say."""
        import apache_beam as beam
        from apache_beam.io.filesystems import FileSystems
        from apache_beam.options.pipeline_options import PipelineOptions

        from . import dask_cluster, dataflow, flags

        runner = flags.choose_runner(self.beam_args)
        on_dataflow, on_dask = dataflow.is_dataflow(runner), dask_cluster.is_dask(runner)
        with contextlib.ExitStack() as stack:
            # Beam keeps a pipeline's options for the whole process, where they would steer later runs' storage.
            stack.callback(FileSystems.set_options, FileSystems._pipeline_options)
            more_flags = stack.enter_context(dataflow.staged_package()) if on_dataflow else []
            if on_dask:
                more_flags += dask_cluster.default_flags(flags.read_flags(self.beam_args))
            try:
                pipeline = beam.Pipeline(runner, PipelineOptions([*self.beam_args, *more_flags]))
            except ValueError as error:
                raise InputError(f"the Beam flags are wrong. {error}") from None
            _ = pipeline | job
            try:
                result = pipeline.run()
            except RuntimeError as error:
                if isinstance(error.__context__, OSError):  # such as a full disk, which Beam wraps as if it were a bug
                    raise error.__context__ from None
                raise
            if on_dask:
                stack.callback(
                    result.client.close
                )  # or it holds the job's data on the workers, and stays Dask's default
            state = dataflow.wait(result, pipeline.options) if on_dataflow else result.wait_until_finish()
        if state in ("FAILED", "CANCELLED"):
            raise RuntimeError(f"the job ended as {state}; look at the workers' logs")


def prepare(beam_args: Sequence[str] = (), paths: Iterable[object] = ()) -> Execution:
    """Checks the flags and configures storage. Call it before anything is read or written.

    `paths` are those that workers will read or write. Anything among them that is not a path is passed over.
    """
    if isinstance(beam_args, str):
        raise TypeError("beam_args is a list of flags, not one string")
    if not beam_args:  # saves importing Beam before the inputs are checked
        storage.configure(storage.StorageOptions())
        return Execution()

    from . import dask_cluster, dataflow, flags

    runner = flags.choose_runner(beam_args)
    values = flags.read_flags(beam_args)
    storage.configure(flags.storage_options(values))
    if dataflow.is_dataflow(runner):
        dataflow.check_options(values, _paths_among(paths))
    if type(runner).__name__ == "PortableRunner" and not values.job_endpoint:
        raise InputError("--runner=PortableRunner needs its job service: --job_endpoint=HOST:PORT")
    if flags.is_local(runner):
        workers = values.direct_num_workers or os.cpu_count() or 1
        return Execution(workers, flags.runs_in_process(runner, values), beam_args)
    readers = (values.max_num_workers or values.num_workers or 0) * _READERS_PER_MACHINE
    if dask_cluster.is_dask(runner):
        dask_cluster.check_options(values)
        readers = readers or dask_cluster.count_threads(values)
    return Execution(readers or _READERS_ON_A_CLUSTER, in_process=False, beam_args=beam_args)


def _paths_among(values: Iterable[object]) -> list[str]:
    paths = (os.fspath(value) for value in leaves(list(values)) if isinstance(value, str | os.PathLike))
    return [path for path in paths if not is_import_path(path)]
