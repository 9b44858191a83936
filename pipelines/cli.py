"""The `graphgate` command: finds the subcommand, and turns faults into exit statuses."""

import argparse
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from ..components.running.collector import rare_collections
from ..core.errors import InputError, ModelError

COMMANDS = ["inspect", "export", "validate", "evaluate", "push", "run", "report"]
EXIT_STATUSES = "exit status: 0 done (and blessed, if gated); 3 model refused; 2 input or config at fault; 1 other"


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command and returns its exit status. It can be called many times in one process."""
    # TensorFlow's C++ log otherwise buries our messages under notes about CPUs and GPUs.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    try:
        return _dispatch(sys.argv[1:] if argv is None else [str(argument) for argument in argv])
    except SystemExit as stop:  # argparse, after --help or a usage message
        return stop.code if isinstance(stop.code, int) else 1
    except InputError as error:
        return _report("error", error, 2)
    except ModelError as error:
        return _report("refused", error, 3)
    except OSError as error:
        return _report("error", error, 1)
    except Exception:
        sys.excepthook(*sys.exc_info())  # a fault of ours, so the traceback helps
        return 1


def console() -> NoReturn:
    """The entry point of a process that runs one command."""
    # As with `python -m`, modules in the current folder can be named as custom metrics and models.
    sys.path.append(os.getcwd())
    # A slice name that the terminal cannot show must not turn a verdict into a crash.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    with rare_collections():
        status = main()
        gc.freeze()  # spares a scan of everything at exit
    sys.exit(status)


def _dispatch(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="graphgate",
        description="Takes a TensorFlow model from trained to safe to serve.",
        epilog=EXIT_STATUSES,
        allow_abbrev=False,
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name in argv[:1] if argv[:1] and argv[0] in COMMANDS else COMMANDS:
        module = import_module(f".commands.{name}", __package__)
        summary = str(module.__doc__).splitlines()[0]
        command = commands.add_parser(name, help=summary, description=summary, epilog=EXIT_STATUSES, allow_abbrev=False)
        module.add_arguments(command)
        command.set_defaults(module=module)
    args, beam_args = parser.parse_known_args(argv)
    if beam_args and not getattr(args.module, "TAKES_BEAM_FLAGS", False):
        parser.error(f"unrecognized arguments: {' '.join(beam_args)}")
    return int(args.module.run(args, beam_args))


def _report(label: str, error: Exception, status: int) -> int:
    from .terminal.text import say

    say(f"graphgate: {label}:", "red", str(error), stderr=True)
    return status
