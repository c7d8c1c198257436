"""The `batchmate` program: a UCI engine, unless a command is named."""

import sys


def main() -> None:
    arguments = sys.argv[1:]
    if arguments and (not arguments[0].startswith("-") or {"-h", "--help"} & set(arguments)):
        from batchmate.cli.main import run_command

        run_command(arguments)
    else:
        from batchmate.cli.play import speak_uci

        speak_uci(arguments)


if __name__ == "__main__":
    main()
