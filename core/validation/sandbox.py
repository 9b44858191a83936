"""A process for a model to run in, under limits of time and memory. Whose fault an ending is gets decided here."""

import contextlib
import multiprocessing
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import psutil

from ..graph.checks.findings import Code, Finding
from . import child
from .child.messages import RESOURCE_EXHAUSTED

Runtime = Literal["c_runtime", "python_runtime"]  # modules of `child`

_PROCESS = "the process that runs the model"
_POLL_SECONDS = 0.02
_START_SECONDS = 600  # starting is our work, so the model's limit does not apply
_NOISE = re.compile(r"@|\*\*\*|I\d{4} |WARNING: All log")  # a stack's frames, and TensorFlow's notices
# What a process brings on itself. Any other signal came from outside: an operator, or the kernel short of memory.
_CRASHES = (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGTRAP)


@dataclass(frozen=True)
class Limits:
    seconds: float  # for the load, and for each call
    memory_bytes: int  # resident


class ModelStoppedError(Exception):
    """The model can be asked nothing more: it did not load, crashed, hung or outgrew its memory."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding)
        self.finding = finding

    def during(self, call: str) -> "ModelStoppedError":
        return ModelStoppedError(replace(self.finding, message=f"in {call}, {self.finding.message}"))


class Sandbox:
    """A fault of the model is a ModelStoppedError or a TensorFlowError; any other is a ChildProcessError."""

    def __init__(self, runtime: Runtime, op_libraries: Sequence[str] = ()) -> None:
        """Returns at once, while the process starts."""
        self.peak_memory_bytes = 0
        self._started = False
        self._next_look = 0.0
        self._deadline: float | None = None
        with contextlib.ExitStack() as owned:
            self._log = owned.enter_context(tempfile.TemporaryFile())
            # A relative path left in the graph finds nothing in an empty folder, as on a server.
            folder = owned.enter_context(tempfile.TemporaryDirectory(prefix="graphgate-sandbox-"))
            self._connection, theirs = multiprocessing.Pipe()
            owned.enter_context(self._connection)
            with theirs:
                try:
                    self._process = subprocess.Popen(
                        [sys.executable, "-m", child.__name__, str(theirs.fileno()), runtime, *op_libraries],
                        stdin=subprocess.PIPE,  # the process exits when this closes
                        stdout=self._log,
                        stderr=self._log,
                        pass_fds=[theirs.fileno()],
                        cwd=folder,
                        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
                        process_group=0,  # Ctrl-C is for the parent to act on
                    )
                except OSError as error:
                    raise ChildProcessError(f"{_PROCESS} could not start: {error}") from error
            owned.enter_context(self._process)
            owned.callback(self._process.kill)
            self._watched = psutil.Process(self._process.pid)
            self._owned = owned.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._owned.close()

    def await_start(self) -> None:
        if self._started:
            return
        try:
            answered = self._connection.poll(_START_SECONDS)
            outcome, details = self._connection.recv() if answered else ("broken", f"{_START_SECONDS} seconds passed")
        except (EOFError, OSError):
            outcome, details = "broken", f"exit status {self._process.wait()}. {self._last_words()}"
        if outcome != "done":
            raise ChildProcessError(f"{_PROCESS} could not start: {details}")
        self._started = True

    @contextlib.contextmanager
    def as_one_call(self, limits: Limits) -> Iterator[None]:
        """All that is asked in the block shares one time limit, or an iterator without end would never meet it."""
        self._deadline = time.monotonic() + limits.seconds
        try:
            yield
        finally:
            self._deadline = None

    def ask(self, limits: Limits, place: str, method: str, *arguments: Any) -> Any:
        """What the runtime's method returns. `place` is where a finding would say that it happened."""
        self.await_start()
        deadline = self._deadline or time.monotonic() + limits.seconds
        try:
            self._connection.send((method, arguments))
            while time.monotonic() <= deadline:
                answered = self._connection.poll(_POLL_SECONDS)
                self._check_memory(limits, place)
                if answered:
                    break
            else:
                raise self._stop(Code.TIME_LIMIT, place, f"no answer came in {limits.seconds:g} seconds")
            outcome, value = self._connection.recv()
        except (EOFError, OSError):
            raise self._explain_death(place) from None
        if outcome == "broken":
            raise ChildProcessError(f"{_PROCESS} failed, through no fault of the model:\n{value}")
        if outcome == "refused" and value.status == RESOURCE_EXHAUSTED:
            raise self._stop(Code.MEMORY_LIMIT, place, value.message)
        if outcome == "refused":
            raise value
        return value

    def _check_memory(self, limits: Limits, place: str) -> None:
        if time.monotonic() < self._next_look:  # a look costs as much as a small call
            return
        self._next_look = time.monotonic() + _POLL_SECONDS / 2
        # TensorFlow reserves far more address space than it uses, so the kernel's own limit would be no measure.
        with contextlib.suppress(psutil.NoSuchProcess):
            self.peak_memory_bytes = max(self.peak_memory_bytes, self._watched.memory_info().rss)
        if self.peak_memory_bytes > limits.memory_bytes:
            message = f"the process grew past the limit of {limits.memory_bytes / 2**20:,.0f} MiB"
            raise self._stop(Code.MEMORY_LIMIT, place, message)

    def _stop(self, code: Code, place: str, message: str) -> ModelStoppedError:
        self._process.kill()
        return ModelStoppedError(Finding.of(code, place, message))

    def _explain_death(self, place: str) -> Exception:
        status = self._process.wait()
        if status >= 0 or -status in _CRASHES:  # our own code reports its faults before it exits; an op need not
            how = f"died of {signal.Signals(-status).name}" if status < 0 else f"exited with status {status}"
            return self._stop(Code.CRASH, place, f"the process {how}. {self._last_words()}")
        return ChildProcessError(
            f"{_PROCESS} was killed from outside by signal {-status} ({place}), which proves nothing about the model; "
            "check that the machine has memory to spare"
        )

    def _last_words(self) -> str:
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 16384))
        lines = [line.strip() for line in self._log.read().decode(errors="replace").splitlines()]
        said = [line for line in lines if line and not _NOISE.match(line)]
        return f"Its last output: {said[-1]}" if said else ""
