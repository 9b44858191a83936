"""The Flex Template's launcher: plans an evaluation, and saves its job for the service to run.

The service passes the template's parameters, and its own Beam options, as flags.
"""

import sys

from graphgate.components.running.dataflow import launching_template
from graphgate.core.artifacts import JobDeferred
from graphgate.pipelines.cli import main

if __name__ == "__main__":
    launching_template.set(True)
    try:
        sys.exit(main(["evaluate", *sys.argv[1:]]))
    except JobDeferred as deferred:
        print(deferred)
