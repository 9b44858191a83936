"""Models that return the feature `p`, and show what the process that calls them does."""

import os
import signal


def logging_echo(p, shard):
    with open(os.environ["MYPROJ_LOG"], "a") as log:
        log.write(f"{os.getpid()} {shard[0]} {len(p)}\n")
    return p


def deadly_echo(p):
    if os.getpid() != int(os.environ["MYPROJ_LAUNCHER"]):
        os.kill(os.getpid(), signal.SIGKILL)
    return p
