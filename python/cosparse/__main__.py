"""The ``cosparse`` command, which ``python -m cosparse`` runs too."""

# The module behind `signal`, whose enumerations would take a fifth of the command's start.
import _signal as signal  # type: ignore[import-not-found]
import sys
from collections.abc import Sequence

from cosparse import _core


def main(args: Sequence[str] | None = None) -> int:
    """Run a command, by default the one in ``sys.argv``, and return its exit status.

    As in the executable, Ctrl-C ends the process at once. No output is left half written.
    """
    # Python's own handler would wait for the command to finish.
    takes_over = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    try:
        if takes_over:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
    except ValueError:  # Only the main thread may set a handler.
        takes_over = False
    try:
        return _core.command.run(list(sys.argv[1:] if args is None else args))
    finally:
        if takes_over:
            signal.signal(signal.SIGINT, signal.default_int_handler)


if __name__ == "__main__":
    sys.exit(main())
