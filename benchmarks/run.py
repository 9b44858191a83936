"""Times whole processes side by side, and prints a Markdown table. With no job named, it runs `main`."""

import argparse
import multiprocessing
import os
import shutil
import statistics
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor

from jobs import JOBS, SCRATCH
from workloads import WORK


def measure(contestant):
    """Seconds, and the peak memory in GB of the largest process."""
    shutil.rmtree(SCRATCH, ignore_errors=True)
    SCRATCH.mkdir(parents=True)
    environment = {**os.environ, "TF_CPP_MIN_LOG_LEVEL": "3"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    log = WORK / "last.log"
    with log.open("w") as output:
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, contestant.command)), stdout=output, stderr=output, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    if os.waitstatus_to_exitcode(status) != contestant.status:
        sys.exit(f"{contestant.name} failed:\n{log.read_text()[-3000:]}")
    return seconds, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def prepare(name):
    # In a process of its own: a child's peak memory starts from its parent's, so this one must stay small.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return [contestant for contestant in pool.submit(JOBS[name]).result() if contestant]


def run(name, repeats):
    contestants = prepare(name)
    results = [[] for _ in contestants]
    for repeat in range(repeats):  # in turns, so that a change in the machine's speed hits all alike
        for contestant, runs in zip(contestants, results, strict=True):
            if not (repeat and contestant.slow):
                runs.append(measure(contestant))
    medians = [statistics.median(seconds for seconds, _ in runs) for runs in results if runs]
    for contestant, runs, seconds in zip(contestants, results, medians, strict=False):
        cells = [name, contestant.name, f"{contestant.rows:,}" if contestant.rows else "", f"{seconds:.2f}"]
        cells += [f"{seconds / medians[0]:.2f}", f"{max(memory for _, memory in runs):.2f}"]
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"all, or some of: {', '.join(JOBS)}")
    parser.add_argument("--repeats", type=int, default=3, help="the median is shown; 0 only makes the data")
    args = parser.parse_args()
    names = list(JOBS) if args.jobs == ["all"] else args.jobs or ["main"]
    if unknown := set(names) - set(JOBS):
        parser.error(f"no job is named {unknown.pop()}")
    print("| Job | Contestant | Rows | Seconds | Against the first | Peak GB |\n|---|---|--:|--:|--:|--:|")
    for job in names:
        run(job, args.repeats)
