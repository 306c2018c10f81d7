"""The entry point of the `leafsim` command. Commands are imported lazily, so that `--help` is fast."""

import argparse
import atexit
import gc
import sys
from importlib import import_module

from leafsim.cli.parser import build_parser
from leafsim.errors import LeafSimError

_SIGINT_EXIT_CODE = 130  # 128 + SIGINT, by shell convention
# At the default threshold, garbage collection takes a quarter of the time needed to price a long list.
_GC_THRESHOLD = 100_000


def main(arguments: list[str] | None = None) -> int:
    """Run the command line and return its exit code. User errors are printed to stderr."""
    options = build_parser().parse_args(arguments)
    gc.set_threshold(_GC_THRESHOLD)
    atexit.register(gc.freeze)  # skips the collection at interpreter shutdown
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]  # Windows pipes cannot encode ₹
    try:
        run_command(options)
    except LeafSimError as error:
        print(f"{error} Use {error.option}." if error.option else error, file=sys.stderr)
        return 1
    except MemoryError:
        print("This computer ran out of memory. Close other programs, or use a smaller file.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return _SIGINT_EXIT_CODE
    return 0


def run_command(options: argparse.Namespace) -> None:
    """Run `options.command`, or the server if there is none. Raise `LeafSimError` for a user error."""
    if options.command == "lookup":
        import_module("leafsim.cli.lookup").run_lookup_command(options)
    elif options.command:
        getattr(import_module("leafsim.cli.commands"), f"run_{options.command}_command")(options)
    else:
        import_module("leafsim.cli.serve").run_server(options)
