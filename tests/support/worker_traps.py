"""Runs in Dask's workers: logs each load of a SavedModel, and kills the worker where a test has set a trap."""

import importlib
import os
import signal
from pathlib import Path

from distributed import WorkerPlugin

# A trap springs as its function returns, when the work is done and not yet handed on.
TRAPS = {
    "exporting": ("core.export.export", "Export.write"),
    "validating": ("core.validation.passes", "Pass.finish"),
    "scoring": ("core.evaluation.scoring", "Scorer.score"),
    "merging": ("components.evaluator.transforms", "Merger"),
    "concluding": ("core.evaluation.concluding", "write_report"),
}


class Traps(WorkerPlugin):
    """Dask sets it up in every worker, and in those that replace them."""

    def __init__(self, folder):
        self._folder = Path(folder)

    def set(self, name, after=0):
        """Lets `after` calls pass, and kills the worker that makes the next."""
        (self._folder / f"{name}.trap").write_text(str(after))
        (self._folder / f"{name}.calls").write_text("")

    def unsprung(self):
        return [path.stem for path in self._folder.glob("*.trap")]

    def loads(self):
        """Each as a process id and a location."""
        return [tuple(line.split(" ", 1)) for line in (self._folder / "loads").read_text().splitlines()]

    def setup(self, worker):
        for name, target in TRAPS.items():
            _after_each_call(*target, lambda *_, name=name: self._spring(name))
        _after_each_call("core.models.saved_model", "open_saved_model", self._log_load)

    def _spring(self, name):
        trap, calls = self._folder / f"{name}.trap", self._folder / f"{name}.calls"
        _append(calls, ".")
        try:
            if calls.stat().st_size <= int(trap.read_text()):
                return
            trap.unlink()  # only one worker succeeds
        except FileNotFoundError:
            return
        os.kill(os.getpid(), signal.SIGKILL)

    def _log_load(self, location, *_):
        _append(self._folder / "loads", f"{os.getpid()} {location}\n")


def _append(path, text):
    with path.open("a") as file:
        file.write(text)


def _after_each_call(module, path, action):
    owner = importlib.import_module(f"graphgate.{module}")
    class_name, _, name = path.rpartition(".")
    owner = getattr(owner, class_name) if class_name else owner
    original = getattr(owner, name)

    def wrapped(*arguments, **options):
        result = original(*arguments, **options)
        action(*arguments)
        return result

    setattr(owner, name, wrapped)
