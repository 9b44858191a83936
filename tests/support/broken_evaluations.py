"""Breaks `graphgate evaluate` at each of its steps in turn. Usage: broken_evaluations.py TRIAL FOLDER

Each trial reruns into a folder that holds a blessed evaluation, with a gate that refuses. What they leave goes to
FOLDER/trials.json.
"""

import itertools
import json
import os
import resource
import select
import shutil
import sys
from pathlib import Path

import pandas as pd
from faults import fill_disk, in_child, kill, strike_at
from known_cases import BINARY, at_least, read_verdict

from graphgate.core.artifacts import Artifact
from graphgate.pipelines.cli import main

folder = Path(sys.argv[2])
out = folder / "out"


def evaluate(gate):
    paths = ["--examples", folder / "data.csv", "--config", folder / f"{gate}.pbtxt", "--output", out]
    return main(["evaluate", *paths, "--label", "label", "--prediction", "p", "--slice", "region"])


def start(gate, prepare):
    """Gives a function that waits for the status and the message, and a pipe that is readable once either is near."""
    reading, writing = os.pipe()

    def run():
        os.dup2(writing, 2)
        prepare()
        status = evaluate(gate)
        sys.stderr.flush()
        os._exit(status)

    wait = in_child(run)
    os.close(writing)

    def finish():
        with open(reading) as pipe:
            message = pipe.read()
        return wait(), message

    return finish, reading


def left():
    """The verdict of the whole artifact in the folder, or else what is wrong."""
    markers = [path.name for path in out.glob("*BLESSED")]
    if (artifact := Artifact.find(str(out))) is None:
        return "a blessing without an artifact" if "BLESSED" in markers else "none"
    artifact.verify()
    if (
        markers != ["BLESSED" if artifact.blessed else "NOT_BLESSED"]
        or read_verdict(out)["blessed"] != artifact.blessed
    ):
        return "a mixture"
    return "blessed" if artifact.blessed else "refused"


def reset():
    shutil.rmtree(out)
    shutil.copytree(folder / "earlier", out)


def broken(prepare):
    for step in itertools.count(1):
        reset()
        finish, _ = start("refusing", lambda step=step: prepare(step))
        status, message = finish()
        trial = {"step": step, "status": status, "message": message, "left": left()}
        if step % 3 == 0:
            evaluate("blessing")
            trial["left_by_rerun"] = left()
        yield trial
        if status == 3:
            return


def raced():
    for step in itertools.count(1, 6):
        reset()
        gun, trigger = os.pipe()
        finish_second, second_ends = start("blessing", lambda gun=gun: os.read(gun, 1))

        def let_the_second_run(trigger=trigger, second_ends=second_ends):
            os.write(trigger, b"!")
            (folder / "met").touch()
            select.select([second_ends], [], [], 2)  # it cannot end while this one holds the folder's lock

        (folder / "met").unlink(missing_ok=True)
        finish_first, _ = start("refusing", lambda step=step: strike_at(step, let_the_second_run))
        first = finish_first()
        os.write(trigger, b"!")
        second = finish_second()
        yield {"step": step, "statuses": [first[0], second[0]], "message": first[1] + second[1], "left": left()}
        if not (folder / "met").exists():
            return


TRIALS = {
    "kill": lambda: broken(lambda step: strike_at(step, kill)),
    "no_new_files": lambda: broken(lambda step: strike_at(step, fill_disk)),
    # This also fails writes inside Arrow, and in the middle of a file.
    "no_long_files": lambda: broken(lambda step: resource.setrlimit(resource.RLIMIT_FSIZE, (4**step, 4**step))),
    "race": raced,
}

pd.DataFrame(BINARY).to_csv(folder / "data.csv")
(folder / "blessing.pbtxt").write_text(at_least("BinaryAccuracy", 0.1))
(folder / "refusing.pbtxt").write_text(at_least("BinaryAccuracy", 0.9))
assert evaluate("blessing") == 0
shutil.copytree(out, folder / "earlier")
sys.stdout = open(os.devnull, "w")  # noqa: SIM115
(folder / "trials.json").write_text(json.dumps(list(TRIALS[sys.argv[1]]())))
