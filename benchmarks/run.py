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

from commands import COMMAND, CONTESTANTS, FLOOR, PEER, ROLES, SCRATCH
from evaluations import EVALUATIONS
from steps import STEPS
from workloads import WORK

JOBS = {job.name: job for job in (*EVALUATIONS, *STEPS)}


def measure(contestant):
    """Seconds, and the peak memory in GB of the largest process."""
    shutil.rmtree(SCRATCH, ignore_errors=True)
    SCRATCH.mkdir(parents=True)
    environment = {**os.environ, "TF_CPP_MIN_LOG_LEVEL": "3"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    folders = [os.environ.get("PYTHONPATH"), CONTESTANTS, CONTESTANTS.parent]
    environment["PYTHONPATH"] = os.pathsep.join(map(str, filter(None, folders)))
    log = WORK / "last.log"
    with log.open("w") as output:
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, contestant.command)), stdout=output, stderr=output, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    if os.waitstatus_to_exitcode(status) != contestant.status:
        raise ChildProcessError(f"{contestant.role} failed:\n{log.read_text()[-1500:]}")
    return seconds, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def _contestants(name, rows):
    return [contestant for contestant in JOBS[name].contestants(rows) if contestant]


def prepare(name, rows):
    # In a process of its own: a child's peak memory starts from its parent's, so this one must stay small.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_contestants, name, rows).result()


def run(name, rows, roles, repeats):
    contestants = [contestant for contestant in prepare(name, rows) if contestant.role in roles]
    runs = {}
    for repeat in range(repeats):  # in turns, so that a change in the machine's speed hits all alike
        for contestant in contestants:
            if not repeat or contestant.role != PEER:
                runs.setdefault(contestant.role, []).append(measure(contestant))
    if not runs:
        return
    seconds = {role: statistics.median(seconds for seconds, _ in each) for role, each in runs.items()}
    cells = [f"`{name}`", f"{rows:,}" if rows else ""]
    for role in ROLES:
        cells.append(f"{seconds[role]:.3g} ({max(memory for _, memory in runs[role]):.1f})" if role in runs else "")
    cells.append(f"{seconds[COMMAND] / seconds[FLOOR]:.2f}" if {COMMAND, FLOOR} <= set(runs) else "")
    print("|", " | ".join(cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"all, or some of: {', '.join(JOBS)}")
    parser.add_argument(
        "--repeats", type=int, default=3, help="the median is shown; a peer runs once; 0 makes the data"
    )
    parser.add_argument("--roles", nargs="+", choices=ROLES, default=ROLES, help="only these columns")
    parser.add_argument("--rows", nargs="+", type=int, help="only these of each job's sizes")
    args = parser.parse_args()
    names = list(JOBS) if args.jobs == ["all"] else args.jobs or ["main"]
    if unknown := set(names) - set(JOBS):
        parser.error(f"no job is named {unknown.pop()}")
    print("| Job | Rows |", " | ".join(role.capitalize() for role in ROLES), "| Command / floor |")
    print("|---|" + "--:|" * (len(ROLES) + 2))
    failed = False
    for name in names:
        for rows in (size for size in JOBS[name].sizes if size in (args.rows or [size])):
            try:
                run(name, rows, args.roles, args.repeats)
            except ChildProcessError as error:  # the other jobs are still worth their hour
                print(f"{name}, {rows} rows: {error}", file=sys.stderr, flush=True)
                failed = True
    sys.exit(failed)


if __name__ == "__main__":
    main()
