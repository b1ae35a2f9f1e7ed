"""The `fusion` command. Each subcommand is a module with `configure(parser)` and `main(args)`."""

import argparse
import sys
import warnings
from collections.abc import Sequence

from fusion.cli import allan, compare, evaluate, export, run, simulate, train

_COMMANDS = (run, evaluate, train, export, compare, simulate, allan)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="fusion", description="Raw IMU data in, trajectory out.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in _COMMANDS:
        command = commands.add_parser(
            module.__name__.rpartition(".")[2], help=module.__doc__, description=module.__doc__
        )
        module.configure(command)
        command.set_defaults(main=module.main)
    args = parser.parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(f"fusion: {message}", file=sys.stderr)
            args.main(args)
    except (ValueError, OSError, ModuleNotFoundError) as error:
        print(f"fusion: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
