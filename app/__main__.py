"""The `batchmate` program: a UCI engine, unless a command is named."""

import os
import sys


def replace_closed_streams() -> None:
    """Or the next file to be opened would take a closed stream's number, and get its text."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # In this order, each gets the number that it lacks.
            descriptor = os.open(os.devnull, os.O_RDWR)
            os.set_inheritable(descriptor, True)
            setattr(sys, name, os.fdopen(descriptor, mode, encoding="utf-8"))


def main() -> None:
    replace_closed_streams()
    arguments = sys.argv[1:]
    if arguments and (not arguments[0].startswith("-") or {"-h", "--help"} & set(arguments)):
        from batchmate.cli.main import run_command

        run_command(arguments)
    else:
        from batchmate.cli.play import speak_uci

        speak_uci(arguments)


if __name__ == "__main__":
    main()
