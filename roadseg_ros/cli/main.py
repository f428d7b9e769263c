"""The entry point of `roadseg`.

A subcommand is a module of this package with `add_arguments(parser)` and `run(args)`, which may
return an exit status. Heavy imports go inside `run`, so that `--help` answers at once.
"""

from __future__ import annotations

import argparse
import atexit
import gc
import io
import logging
import signal
import sys
import threading
from collections.abc import Sequence
from importlib import import_module

from roadseg_ros import __version__
from roadseg_ros.errors import InputError
from roadseg_ros.install.workspace import require_wheels

COMMANDS = {
    "segment": "label a folder of pictures, a video or a bag",
    "pick": "save the frames most worth labelling, with outlines to correct",
    "train": "fit a model to labelled pictures",
    "eval": "measure a model's errors on labelled pictures",
    "info": "describe a model",
    "play": "publish a folder, a video or a bag as a ROS camera",
    "demo": "run both nodes on a drive, and compare frozen with adapted labels",
    "setup": "finish an install: add missing libraries and compile the kernels",
}


def build_parser(argv: Sequence[str]) -> argparse.ArgumentParser:
    """A parser with the options of the subcommand that `argv` starts with."""
    parser = argparse.ArgumentParser(
        prog="roadseg",
        description="Label road, sky and background in a vehicle's camera stream, on a CPU.",
        epilog="`roadseg COMMAND --help` lists a command's options.",
    )
    parser.add_argument("--version", action="version", version=f"roadseg {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary)
        if name in argv[:1]:
            module = import_module(f"roadseg_ros.cli.{name}")
            command.description = module.__doc__
            command.set_defaults(run=module.run)
            module.add_arguments(command)
    return parser


def _repeat_interrupt(lost: sys.UnraisableHookArgs) -> None:
    """Python drops an exception inside a destructor, and loading a kernel runs many of those."""
    if isinstance(lost.exc_value, KeyboardInterrupt):
        threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
    else:
        sys.__unraisablehook__(lost)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one subcommand and return its exit status."""
    argv = sys.argv[1:] if argv is None else argv
    args = build_parser(argv).parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A file's name need not be UTF-8.
        sys.stdout.reconfigure(errors="backslashreplace")
    atexit.register(gc.freeze)  # Collecting numba's objects would delay the exit by 0.25 s.
    logging.basicConfig(format="roadseg: %(message)s")
    # Both unwind, so that nodes are ended and files closed. A script's `&` would ignore SIGINT.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    sys.unraisablehook = _repeat_interrupt
    try:
        if args.command != "setup":
            require_wheels()
        return args.run(args) or 0
    except (InputError, OSError) as error:
        print(f"roadseg: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("roadseg: interrupted", file=sys.stderr)
        return 130


if __name__ == "__main__":
    sys.exit(main())
