"""The `fusion` command. Each subcommand is a module with `configure(parser)` and `main(args)`."""

import argparse
import atexit
import gc
import sys
import warnings
from collections.abc import Sequence

from numba.core import event

from fusion.cli import allan, compare, evaluate, export, inspect, run, simulate, train

_COMMANDS = (run, inspect, evaluate, train, export, compare, simulate, allan)


class _CompileNotice(event.Listener):
    """numba tells its listeners only of what it does not find in its cache."""

    told = False

    def on_start(self, _: event.Event) -> None:
        if not self.told:
            print("fusion: compiling for about half a minute; later runs start at once.", file=sys.stderr)
        self.told = True

    def on_end(self, _: event.Event) -> None:
        pass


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
    if argv is None:  # the process is ours, and sweeping the libraries' objects takes a fifth of a short run
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    try:
        with warnings.catch_warnings(), event.install_listener("numba:compile", _CompileNotice()):
            warnings.showwarning = lambda message, *_, **__: print(f"fusion: {message}", file=sys.stderr)
            args.main(args)
    except (ValueError, OSError, ModuleNotFoundError) as error:
        print(f"fusion: {error}", file=sys.stderr)
        return 1
    except MemoryError:
        print("fusion: there is not enough memory. Split the log, or run fewer at a time.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
